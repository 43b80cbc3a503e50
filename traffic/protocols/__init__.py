"""Wire framing: event streams, JSON-RPC, MCP, batches, jobs and the addresses of pages."""
