"""The MCP server, through which agents talk to each other and claim files."""
