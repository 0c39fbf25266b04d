"""Turning kernels into machine code, once per machine."""
