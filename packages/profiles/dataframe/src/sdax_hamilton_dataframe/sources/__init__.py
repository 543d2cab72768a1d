"""`Source` parameters: their load nodes, the check of their files, and the reading."""
