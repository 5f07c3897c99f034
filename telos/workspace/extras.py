"""Says how to install a part of telos that the base install leaves out."""

import json
import shlex
import sys
from contextlib import suppress
from importlib.util import find_spec
from urllib.parse import unquote, urlsplit

# A module that only that extra brings.
_MODULES = {"anthropic": "anthropic", "openai": "openai", "gemini": "google.genai", "mcp": "mcp", "dask": "distributed"}


def is_installed(extra: str) -> bool:
    with suppress(ImportError):
        return find_spec(_MODULES[extra]) is not None
    return False


def own_origin() -> dict[str, object]:
    """Where this telos was installed from, as its installer recorded it."""
    from importlib import metadata

    with suppress(metadata.PackageNotFoundError, ValueError):
        return dict(json.loads(metadata.distribution("telos-gate").read_text("direct_url.json") or "{}"))
    return {}


def own_folder() -> str:
    """The folder from which this telos was installed, if it was from one."""
    origin = own_origin()
    if "dir_info" not in origin:
        return ""
    return unquote(urlsplit(str(origin.get("url"))).path)


def install_line(extra: str) -> str:
    """It names telos's own source, since a package of that name in an index is not this one."""
    origin = own_origin()
    source = str(origin.get("url", "URL_OF_TELOS"))
    options = []
    match origin:
        case {"vcs_info": {"vcs": system, "commit_id": commit}}:
            source = f"{system}+{source}@{commit}"
        case {"dir_info": {"editable": True}}:
            options = ["--editable"]
    requirement = f"telos-gate[{extra}] @ {source}"
    return shlex.join([sys.executable, "-m", "uv", "pip", "install", *options, requirement])
