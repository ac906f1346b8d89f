"""One module per job: read, compute, write, report."""
