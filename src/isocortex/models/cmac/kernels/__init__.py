"""Compiled parts of the classical CMAC."""
