"""Lay a plan out in memory and cut its work into tasks, for any device."""
