"""What extends an agent: the user's hooks, MCP servers and skills, and serving Ramet's own tools over MCP."""

# The name under which an agent knows Ramet's own MCP server.
SERVER = "ramet"
