"""What a script simulated, as a summary or an HTML page. Knows no model language."""
