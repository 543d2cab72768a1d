"""What users write: schemas, their fields and types, and how those become the IR's terms."""
