"""Read-only agents that serve the whole session. One has a process only while it has a question."""
