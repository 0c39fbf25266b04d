"""Compiled code of the search for polychronous groups."""
