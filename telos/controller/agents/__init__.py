"""Agents outside the sandbox: `task`, `work` and the questions that MCP clients ask."""
