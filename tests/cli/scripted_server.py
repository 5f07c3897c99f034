"""An MCP server that is not telos, over stdio or, given a listening socket's descriptor, over HTTP."""

import json
import os
import sys

import anyio
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError

server = MCPServer("scripted", log_level="ERROR")


@server.tool(structured_output=False)
def seat(role: str, prompt: str, schema: dict, ctx: Context) -> str:
    seen = {"role": role, "prompt": prompt, "schema": schema, "env": dict(os.environ), "cwd": os.getcwd()}
    seen["authorization"] = (ctx.headers or {}).get("authorization")
    return json.dumps({"id": "scripted-1234", "model": "scripted", "output": seen, "usage": {"input_tokens": 7}})


@server.tool(structured_output=False)
def bare(prompt: str) -> str:
    return json.dumps({"prompt": prompt})


@server.tool()
def broken(prompt: str) -> str:
    raise ToolError(f"no credit on {os.environ.get('HOUSE_TOKEN', 'the account')}")


@server.tool()
async def slow(prompt: str) -> str:
    await anyio.sleep_forever()


@server.tool()
def other(path: str) -> str:
    return path


if sys.argv[1:]:
    import socket

    import uvicorn

    config = uvicorn.Config(server.streamable_http_app(), log_level="error")
    uvicorn.Server(config).run([socket.socket(fileno=int(sys.argv[1]))])
else:
    server.run()
