"""Settings: how each is declared, where their values come from, and which of those need the user's trust."""
