"""Working with a stored session: replay, export, redaction and clean-up."""
