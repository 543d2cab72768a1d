"""One module for each group of workloads."""
