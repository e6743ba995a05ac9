"""Tasks, attempts and slots."""
