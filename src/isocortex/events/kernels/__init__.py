"""Compiled code. An event is two words: its time, and its address."""
