"""Driving a session from another process: the Python API, which the command line and `ramet mcp` use too."""
