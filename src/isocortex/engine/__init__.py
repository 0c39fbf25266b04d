"""Clock-driven simulation: a plan is compiled into a program, which a machine runs. Knows no front end."""
