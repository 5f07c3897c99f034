"""Each command loads only what it needs."""

import subprocess
import sys
from pathlib import Path

from telos.cli import commands

SCRIPT = """\
import sys
from telos.cli.main import run

try:
    run(sys.argv[1:])
finally:
    print(*sys.modules, file=sys.stderr)
"""


def loaded_by(*argv, **options):
    done = subprocess.run([sys.executable, "-c", SCRIPT, *argv], capture_output=True, text=True, **options)
    return done.stdout, set(done.stderr.splitlines()[-1].split())


def test_each_command_module_is_listed():
    modules = {path.stem for path in Path(commands.__file__).parent.glob("[a-z]*.py")}
    assert modules == set(commands.SUMMARIES)


def test_help_loads_no_command():
    output, modules = loaded_by("--help")
    assert "usage: telos" in output
    assert "msgspec" not in modules
    assert not [name for name in modules if name.startswith("telos.cli.commands.")]


def test_verify_loads_no_other_command_and_nothing_that_builds(built):
    output, modules = loaded_by("verify", cwd=built.root, env=built.env)
    assert "Ready:" in output
    assert [name for name in modules if name.startswith("telos.cli.commands.")] == ["telos.cli.commands.verify"]
    packages = {name.split(".")[1] for name in modules if name.startswith("telos.")}
    assert packages.isdisjoint({"connectors", "council", "proposal", "controller", "forge"})
