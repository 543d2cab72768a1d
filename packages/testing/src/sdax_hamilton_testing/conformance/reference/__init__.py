"""The semantics in plain Python, row by row. No expected value comes from an engine."""
