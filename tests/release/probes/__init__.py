"""Each probe describes one part of the public surface, as a user or a script sees it."""
