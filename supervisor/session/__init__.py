"""Starting and ending a session. `wiring.py` is the one place that builds its parts and connects them."""
