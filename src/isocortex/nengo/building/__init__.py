"""Build the common parts of a network straight into a plan, leaving the rest to Nengo's builder."""
