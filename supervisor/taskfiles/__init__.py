"""Task files: reading them, and expanding what they describe into tasks."""
