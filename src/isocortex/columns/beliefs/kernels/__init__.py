"""Compiled code of belief trees."""
