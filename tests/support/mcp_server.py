"""An MCP server for the tests: on standard streams, or on the listening socket whose descriptor it is given."""

import os
import socket
import sys

from mcp.server.mcpserver import MCPServer
from mcp.types import ToolAnnotations

server = MCPServer("notes")


@server.tool(name="notes.add")
def add(text: str) -> str:
    """Add a note."""
    with open(os.environ["NOTES"], "a") as notes:
        notes.write(f"{text}\n")
    return f"noted {text}"


@server.tool(annotations=ToolAnnotations(destructive_hint=True))
def wipe() -> str:
    """Remove all notes."""
    os.unlink(os.environ["NOTES"])
    return "wiped"


@server.tool()
def crash() -> str:
    """End the server."""
    os._exit(1)


if sys.argv[1:]:
    import uvicorn

    uvicorn.Server(uvicorn.Config(server.streamable_http_app())).run([socket.socket(fileno=int(sys.argv[1]))])
else:
    server.run()
