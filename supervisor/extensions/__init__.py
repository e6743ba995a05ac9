"""The user's own programs, which run outside the sandbox: hooks and MCP servers."""
