"""The compiled routines that a program calls. These modules never import Numba."""
