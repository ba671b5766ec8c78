"""The MCP server through which an agent works its own queue."""
