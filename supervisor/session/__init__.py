"""Starting a session and wiring its parts together."""
