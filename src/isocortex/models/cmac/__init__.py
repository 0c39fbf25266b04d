"""The STDP memory cell, and the classical and spiking CMAC."""
