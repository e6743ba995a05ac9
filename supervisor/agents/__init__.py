"""The built-in agent's side in the supervisor: its prompt, tools and steps."""
