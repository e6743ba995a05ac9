"""What users write: settings and task files."""
