"""Rewrites that take a plan toward a program."""
