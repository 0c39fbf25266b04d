"""Published experiments, run again: `isocortex reproduce`."""
