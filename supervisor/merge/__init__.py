"""From saved work to the user's branch."""
