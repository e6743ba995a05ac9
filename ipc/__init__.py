"""The messages that cross a child's pipes, and their framing. No I/O happens here."""
