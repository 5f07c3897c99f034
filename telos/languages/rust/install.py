"""Writes `telos-cargo`, the script with which a `setup` fetches a workspace's crates."""

import os
import shlex
import tomllib
from contextlib import suppress
from pathlib import Path

import tomli_w

from telos.languages.manifests import at, read, table, within
from telos.workspace.git.objects import Files
from telos.workspace.sandbox.needs import Installer
from telos.workspace.sandbox.toolchain import rustup_home

_SCRIPT = Path(__file__).with_name("fetch.sh")
_PINS = ("rust-toolchain.toml", "rust-toolchain")
_FOLDER_KEYS = ("directory", "local-registry")
_SOURCE_KEYS = ("replace-with", "registry", "git", "branch", "tag", "rev", *_FOLDER_KEYS)


def installer(files: Files, folder: str) -> Installer:
    home = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")
    settings = _mirrors(home)
    folders = [source[key] for source in settings["source"].values() for key in _FOLDER_KEYS if key in source]
    downloads = [str(path) for path in (home / "registry/cache", home / "registry/index") if path.is_dir()]
    pinned = _pinned_toolchain(files, folder)
    return Installer(
        _SCRIPT.read_text().replace("@REGISTRY@", shlex.quote(str(home / "registry"))),
        {"cargo.toml": tomli_w.dumps(settings)},
        programs=(*(f"{tools}/cargo" for tools in pinned), *folders, *downloads),
        search=pinned,
        only_fetches=True,
    )


def _mirrors(home: Path) -> dict[str, dict[str, dict[str, str]]]:
    """The sources and registries of the user's settings. Tokens stay out, and so does an address with a password."""
    settings: object = {}
    for name in ("config.toml", "config"):
        with suppress(OSError, ValueError):
            settings = tomllib.loads((home / name).read_text())
    found: dict[str, dict[str, dict[str, str]]] = {"source": {}, "registries": {}}
    for kind, keys in (("source", _SOURCE_KEYS), ("registries", ("index",))):
        for name in table(settings, kind):
            values = {key: str(value) for key, value in table(settings, kind, name).items() if key in keys}
            values |= {key: str(home.parent / values[key]) for key in _FOLDER_KEYS if key in values}
            found[kind][name] = {key: value for key, value in values.items() if "@" not in value}
    return found


def _pinned_toolchain(files: Files, folder: str) -> tuple[str, ...]:
    """The programs of the toolchain that the project names, if rustup has installed it."""
    toolchains = rustup_home() / "toolchains"
    for place in (folder, ""):
        channels = [at(read(files, place, name), "toolchain", "channel") for name in _PINS]
        channel = next(filter(None, channels), files.text(within(place, "rust-toolchain")).strip())
        for installed in sorted(toolchains.glob("*/bin")):
            rest = installed.parent.name.removeprefix(f"{channel}-")
            # After `nightly-`, a digit starts the date of another channel.
            if channel and rest != installed.parent.name and not rest[:1].isdigit():
                return (str(installed),)
    return ()
