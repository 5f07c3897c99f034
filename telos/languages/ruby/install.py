"""Writes `telos-bundle`, the script with which a `setup` installs a project's gems."""

import json
import os
import re
import shlex
from contextlib import suppress
from pathlib import Path

from telos.languages.manifests import within
from telos.workspace.git.objects import Files
from telos.workspace.sandbox.needs import Installer

# Where version managers keep each Ruby, and where `gem install --user-install` keeps gems, from the home folder.
_RUBIES = (
    ".rbenv/versions/{}",
    ".asdf/installs/ruby/{}",
    ".local/share/mise/installs/ruby/{}",
    ".rubies/ruby-{}",
    ".rvm/rubies/ruby-{}",
)
_OWN_GEMS = (".gem/ruby", ".local/share/gem/ruby")
_START = """\
#!/bin/sh
set -eu
mkdir -p ~/.bundle ~/.gem ~/.local/share/gem
cp "$(dirname "$0")/bundler.yml" ~/.bundle/config
"""
_INSTALL = """\
# The gems that this machine has will do if they are the ones that the project asks for.
bundle check || {
  bundle config set --global path ~/.gems
  bundle install --retry 1
}
"""


def installer(files: Files, folder: str) -> Installer:
    own = [name for name in _OWN_GEMS if (Path.home() / name).is_dir()]
    links = "".join(f"ln -s {shlex.quote(str(Path.home() / name))} ~/{name}\n" for name in own)
    pinned = _pinned_ruby(files, folder)
    return Installer(
        _START + links + _INSTALL,
        {"bundler.yml": "".join(["---\n", *_mirrors()])},
        programs=(*(f"{tools}/ruby" for tools in pinned), *(str(Path.home() / name) for name in own)),
        search=pinned,
        only_fetches=True,
    )


def _mirrors() -> list[str]:
    """The lines of the user's settings that name a mirror. Bundler's passwords lie beside them, and stay out."""
    settings: dict[str, str] = {}
    with suppress(OSError, UnicodeError):
        settings |= re.findall(r"""(?m)^(\S+): ["']?([^"'\n]*)""", (Path.home() / ".bundle/config").read_text())
    settings |= os.environ
    mirrors = {name: value for name, value in settings.items() if name.startswith("BUNDLE_MIRROR__")}
    return [f"{name}: {json.dumps(value)}\n" for name, value in sorted(mirrors.items()) if "@" not in name + value]


def _pinned_ruby(files: Files, folder: str) -> tuple[str, ...]:
    """The programs of the Ruby that the project names, if a version manager has installed it."""
    version = (files.text(within(folder, ".ruby-version")) or files.text(".ruby-version")).strip().removeprefix("ruby-")
    if not re.fullmatch(r"\w[\w.-]*", version):
        return ()
    places = (Path.home() / place.format(version) / "bin" for place in _RUBIES)
    return tuple(str(place) for place in places if place.is_dir())[:1]
