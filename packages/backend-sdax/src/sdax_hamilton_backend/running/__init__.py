"""What generated code calls, and what surrounds it: attempts, threads, cleanup and signals."""
