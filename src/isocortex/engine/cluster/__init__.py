"""Share a plan among the ranks of an MPI job."""
