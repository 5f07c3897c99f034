"""A seat that is one tool of an MCP server, which `command` starts or `base_url` names."""

import json
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from tempfile import TemporaryFile
from typing import Any, TextIO

import anyio
import httpx2
import msgspec
from mcp import Client, StdioServerParameters
from mcp.client.stdio import DEFAULT_INHERITED_ENV_VARS, stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import CallToolResult, TextContent, Tool

from telos.merkle_dag import limits
from telos.merkle_dag.documents import Malformed, parse

from . import command, faults
from .protocol import Line, NoAnswer, Question, Reply
from .transport import keep_alive_async
from .vendors import key_of, setting

# Counts the servers above this process. A `telos mcp` whose seat is routed back to itself would otherwise never end.
_HOPS = "MCP_SEAT_HOPS"
_MOST_HOPS = 2


def ask(line: Line, question: Question) -> Reply:
    with TemporaryFile("w+", errors="replace") as log:
        try:
            result = anyio.run(_call, line, question, log)
        except Exception as error:
            raise _explain(error, line, log) from None
    text = "".join(block.text for block in result.content if isinstance(block, TextContent))
    if result.is_error:
        raise NoAnswer(f"the tool {line.seat.tool} failed: {_cause(result) or text}", _remedy(line), None)
    if result.structured_content is not None and not text:
        text = json.dumps(result.structured_content)
    for candidate in (json.dumps(result.structured_content), text):
        try:
            return command.reply_of(parse(candidate.encode(errors="replace"), toml=False, limit=limits.REPLY_BYTES))
        except (Malformed, msgspec.ValidationError, UnicodeError):
            continue
    # No id is made up for a tool that gives none.
    return Reply("", "", text)


async def _call(line: Line, question: Question, log: TextIO) -> CallToolResult:
    with anyio.fail_after(line.seat.timeout):
        async with _connected(line, log) as client:
            takes = (await _routed_tool(client, line)).input_schema.get("properties", {})
            if "prompt" not in takes:
                raise NoAnswer(f"the tool {line.seat.tool} takes no `prompt`", _remedy(line), None)
            prompt = question.prompt
            if "schema" not in takes:
                prompt += f"\n\nAnswer with JSON of this schema:\n{json.dumps(question.schema)}"
            offered = {"role": question.role, "prompt": prompt, "schema": question.schema}
            return await client.call_tool(line.seat.tool, {name: offered[name] for name in offered if name in takes})


@asynccontextmanager
async def _connected(line: Line, log: TextIO) -> AsyncIterator[Client]:
    if line.seat.command:
        async with Client(stdio_client(_server(line), errlog=log)) as client:
            yield client
        return
    headers = {}
    if key := key_of(line):
        headers["Authorization"] = f"Bearer {key}"
    async with (
        httpx2.AsyncClient(
            headers=headers,
            timeout=line.seat.timeout,
            follow_redirects=False,
            event_hooks={"request": [keep_alive_async]},
        ) as http,
        Client(streamable_http_client(line.seat.base_url, http_client=http)) as client,
    ):
        yield client


def _server(line: Line) -> StdioServerParameters:
    hops = len(setting(_HOPS))
    if hops >= _MOST_HOPS:
        raise NoAnswer(f"the seat is routed through more than {_MOST_HOPS} servers, or in a loop", _remedy(line), None)
    env = command.environment(line.seat) | {_HOPS: "+" * (hops + 1)}
    # The SDK adds variables of its own choice, and has no setting against that.
    unset = [word for name in DEFAULT_INHERITED_ENV_VARS if name not in env for word in ("-u", name)]
    return StdioServerParameters(
        command="/usr/bin/env", args=[*unset, "--", *line.seat.command], env=env, cwd=line.base_files()
    )


async def _routed_tool(client: Client, line: Line) -> Tool:
    names: list[str] = []
    cursor = None
    while True:
        page = await client.list_tools(cursor=cursor)
        for tool in page.tools:
            if tool.name == line.seat.tool:
                return tool
            names.append(tool.name)
        if not (cursor := page.next_cursor):
            cause = f"the server has no tool {line.seat.tool!r}; it has {', '.join(names) or 'none'}"
            raise NoAnswer(cause, _remedy(line), None)


def _remedy(line: Line) -> str:
    address = "command" if line.seat.command else "base_url"
    return f"check `tool` and `{address}` in [seats.{line.name}], and that server"


def _cause(result: CallToolResult) -> str:
    """Another telos says what went wrong in a finding."""
    content: Any = result.structured_content
    try:
        return "{message}; {remedy}".format_map(content["findings"][0])
    except (LookupError, TypeError):
        return ""


def _explain(error: BaseException, line: Line, log: TextIO) -> NoAnswer:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, NoAnswer):
        return error
    if isinstance(error, TimeoutError):
        return faults.timed_out(line.seat)
    said = os.pread(log.fileno(), limits.REPLY_BYTES, 0).decode(errors="replace").strip()
    # A validation error quotes clipped input, in which a key would not be recognised.
    if isinstance(error, ValueError) or not str(error):
        cause = f"the MCP server failed: {type(error).__name__}"
    else:
        cause = f"the MCP server failed: {error}"
    if said:
        cause += f": {said}"
    return NoAnswer(cause, _remedy(line), faults.SHORT_WAIT)
