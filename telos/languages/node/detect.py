"""Suites for Node packages."""

import posixpath
import re
import shlex
from collections.abc import Callable
from fnmatch import fnmatchcase
from pathlib import Path

from msgspec.structs import replace

from telos.languages.manifests import at, read, strings, table, under, within
from telos.languages.projects import confined, folders_with, outermost
from telos.languages.running import without
from telos.languages.shell_lines import ShellLine
from telos.merkle_dag.plan import Suite
from telos.workspace.git.objects import Files

from .running import owns
from .scripts import scripts_of, steps_of, whole_test_command

_KINDS = ("dependencies", "devDependencies", "optionalDependencies")
_WRAPPERS = ("cross-env", "env", "npx", "c8", "nyc")
_PROGRAMS = ("vitest", "jest", "mocha", "_mocha", "node", "tsx")
_SURROUNDINGS = ("FORCE_COLOR", "NO_COLOR", "TZ")
_PARENT_FOLDER = re.compile(r"""(from |require\()["']\.\./?["']""")
_BUILDS = re.compile(r"(tsc|tsup|tsdown|unbuild|rollup|babel|esbuild)\b(?!.*--noEmit)")


def suites(files: Files, root: Path) -> list[Suite]:
    members = _members(files)
    at_root = []
    if "package.json" in files.paths:
        at_root = _suites_in(files, [""], "")
    if at_root and (at_root[0].runner != "command" or not members):
        return at_root
    if members:
        return _suites_in(files, members, "") or at_root
    found = []
    for folder in outermost(folders_with(files.paths, "package.json".__eq__)):
        found += _suites_in(files, [folder], folder)
    if not found and _imports_node_test(files, ""):
        return [Suite("node", ("node", "--test"))]
    return found


def named(line: ShellLine, files: Files, root: Path) -> Suite | None:
    scripts = scripts_of(read(files, "", "package.json"))
    steps = list(steps_of(shlex.join(line.words), scripts))
    suite = _first_runner(steps, lambda name: f"node_modules/.bin/{name}")
    if suite is None:
        return None
    suite = replace(suite, env=line.env | suite.env)
    if declared(files, ""):
        return replace(suite, setup=_install(files, ""))
    return suite


def _suites_in(files: Files, folders: list[str], top: str) -> list[Suite]:
    return [suite for folder in folders if (suite := _suite(files, folder, top))]


def _members(files: Files) -> list[str]:
    """The folders of the root package's workspaces."""
    workspaces = at(read(files, "", "package.json"), "workspaces")
    patterns = strings(at(workspaces, "packages") or workspaces)
    patterns += re.findall(r"""(?m)^\s*-\s*["']?([^"'\s#]+)""", files.text("pnpm-workspace.yaml"))
    folders = [posixpath.dirname(path) for path in files.paths if path.endswith("/package.json")]
    return [folder for folder in folders if _is_member(folder, patterns)]


def _is_member(folder: str, patterns: list[str]) -> bool:
    for pattern in patterns:
        if pattern.startswith("!") and fnmatchcase(folder + "/", pattern[1:] + "*"):
            return False
    for pattern in map(posixpath.normpath, patterns):
        is_deep_enough = "**" in pattern or folder.count("/") == pattern.count("/")
        if is_deep_enough and fnmatchcase(folder, pattern):
            return True
    return False


def _imports_node_test(files: Files, folder: str) -> bool:
    return any(owns(path) and "node:test" in files.text(within(folder, path)) for path in under(files, folder))


def _suite(files: Files, folder: str, top: str) -> Suite | None:
    """`top` is the folder that the package is installed from."""
    if not any(map(owns, under(files, folder))):
        return None
    package = read(files, folder, "package.json")
    scripts = scripts_of(package)
    needs = _needs(package)
    up = posixpath.relpath(top or ".", folder or ".")

    def program(name: str) -> str:
        # pnpm links a program into the package that asks for it. The others hoist it.
        if name in needs and files.text(within(top, "pnpm-workspace.yaml")):
            return within("", f"node_modules/.bin/{name}")
        return within(up, f"node_modules/.bin/{name}")

    suite = _from_scripts(files, folder, scripts, program) or _from_dependencies(files, folder, needs, program)
    if suite is None:
        return None
    if needs or (not top and _members(files)):
        suite = replace(suite, setup=_setup(files, top, up))
    if suite.command[0] not in ("sh", "npm") and _tests_import_its_build(files, folder):
        suite = replace(suite, command=_after(["(npm run build || true)"], suite.command))
    suite = confined(suite, folder)
    if folder != top:
        # A workspace's tests can be broken from any other workspace.
        return replace(suite, paths=(), command=_after(_sibling_builds(files, folder), suite.command))
    return suite


def _needs(package: object) -> set[str]:
    return {name for kind in _KINDS for name in table(package, kind)}


def _sibling_builds(files: Files, folder: str) -> list[str]:
    """The builds of the workspaces that this one imports by files which the tree lacks, each after what it needs.

    One that fails stops nothing, since the tests may reach that workspace's source in another way.
    """
    packages = {member: read(files, member, "package.json") for member in _members(files)}
    by_name = {str(at(package, "name")): member for member, package in packages.items()}
    seen = {folder}
    builds = []

    def add(member: str) -> None:
        for name in sorted(_needs(packages[member]) & by_name.keys()):
            sibling = by_name[name]
            if sibling in seen:
                continue
            seen.add(sibling)
            add(sibling)
            if _is_imported_as_built(files, sibling):
                builds.append(f"(cd {shlex.quote(posixpath.relpath(sibling, folder))} && npm run build || true)")

    add(folder)
    return builds


def _is_imported_as_built(files: Files, folder: str) -> bool:
    package = read(files, folder, "package.json")
    entries = re.findall(r"[\w./-]+\.[cm]?js\b", str([at(package, "main"), at(package, "exports")]))
    return "build" in scripts_of(package) and any(not files.text(within(folder, entry)) for entry in entries)


def _tests_import_its_build(files: Files, folder: str) -> bool:
    """Whether a test imports the package's own folder, whose entry is a file that only a build makes."""
    if not _is_imported_as_built(files, folder):
        return False
    tests = (path for path in under(files, folder) if owns(path) and path.count("/") == 1)
    return any(_PARENT_FOLDER.search(files.text(within(folder, path))) for path in tests)


def _after(builds: list[str], command: tuple[str, ...]) -> tuple[str, ...]:
    if builds:
        return ("sh", "-c", " && ".join([*builds, 'exec "$@"']), "sh", *command)
    return command


def _from_scripts(files: Files, folder: str, scripts: dict[str, str], program: Callable[[str], str]) -> Suite | None:
    """The suite that the package's `test` script runs. `program` gives the path of an installed program."""
    script = scripts.get("test", "")
    if "no test specified" in script:
        script = ""
    steps = list(steps_of(f"{scripts.get('pretest', '')} && {script}", scripts))
    suite = _first_runner(steps, program)
    if suite and (suite.runner != "node" or _imports_node_test(files, folder)):
        return suite
    if script:
        return Suite("command", whole_test_command(scripts), env=_surroundings_in_ci(files, folder))
    return None


def _surroundings_in_ci(files: Files, folder: str) -> dict[str, str]:
    """With no terminal, a script is only known to work as the project's CI starts it."""
    from telos.languages.ci_steps import steps_that_test

    for step in steps_that_test(files):
        if step.folder == folder:
            return {"CI": "true"} | {name: value for name, value in step.env.items() if name in _SURROUNDINGS}
    return {}


def _first_runner(steps: list[list[str]], program: Callable[[str], str]) -> Suite | None:
    """The suite for the first step that starts a known runner. Its command runs the builds before that step too."""
    builds: list[str] = []
    for step in steps:
        if suite := _recognised(step):
            name, *arguments = suite.command
            if name != "node":
                name = program(name)
            return replace(suite, command=_after(builds, (name, *arguments)))
        if _BUILDS.match(" ".join(step)):
            builds.append(shlex.join([program(step[0]), *step[1:]]))
    return None


def _from_dependencies(files: Files, folder: str, needs: set[str], program: Callable[[str], str]) -> Suite | None:
    """The suite of a package that has no `test` script."""
    if "vitest" in needs:
        return Suite("vitest", (program("vitest"), "run"))
    if "jest" in needs:
        return Suite("jest", (program("jest"),))
    if _imports_node_test(files, folder):
        return Suite("node", ("node", "--test"))
    return None


def _setup(files: Files, top: str, up: str) -> str:
    """`up` leads from the suite's folder to `top`."""
    if up == ".":
        return _install(files, top)
    return f"cd {up} && {_install(files, top)}"


def _recognised(words: list[str]) -> Suite | None:
    """The suite for a step that starts a known runner, with the program's bare name."""
    start = next((i for i, word in enumerate(words) if word in _PROGRAMS), None)
    if start is None or any(re.search(r"^[|<>&]|\$[\w({]", word) for word in words[start:]):
        return None
    env = dict(word.split("=", 1) for word in words[:start] if re.match(r"[A-Za-z_]\w*=[^$]*$", word))
    before = [word for word in words[:start] if not re.match(r"[A-Za-z_]\w*=", word)]
    if before and before[0] not in _WRAPPERS:
        return None
    name, *arguments = words[start:]
    return _runner_suite(name, arguments, env)


def _runner_suite(name: str, arguments: list[str], env: dict[str, str]) -> Suite | None:
    # Coverage is no part of the verdict, and the canary's failure keeps some runners from measuring it.
    arguments = [
        word for word in arguments if not re.match(r"--(experimental-test-|test-)?coverage(=|\.\S*=|-\S*=|$)", word)
    ]
    if name == "vitest" and not {"typecheck", "bench"}.isdisjoint(arguments):
        # These run no test, and another step of the script may.
        return None
    if name == "vitest":
        return Suite("vitest", (name, "run", *(w for w in arguments if w not in ("run", "watch", "dev"))), env=env)
    if name == "jest" or any(re.search(r"node_modules/.*\bjest(\.js)?$", word) for word in arguments):
        return Suite("jest", (name, *arguments), env=env)
    if name.endswith("mocha"):
        kept = without(arguments, ("--bail", "-b", "--watch", "-w"), ("--reporter", "-R"))
        report = ("--no-bail", "--reporter", "xunit", "--reporter-option", "output={report}")
        return Suite("junit", ("mocha", *kept, *report), env=env)
    if "--test" in arguments:
        return Suite("node", (name, *arguments), env=env)
    return None


def _install(files: Files, folder: str) -> str:
    paths = set(under(files, folder))
    pinned = str(at(read(files, folder, "package.json"), "packageManager") or "").partition("+")[0]
    if "pnpm-lock.yaml" in paths or pinned.startswith("pnpm@"):
        return f"npx --yes {shlex.quote(_pnpm(files, folder, pinned))} install --store-dir ~/.cache/pnpm/store"
    if "yarn.lock" in paths and "__metadata:" in files.text(within(folder, "yarn.lock")):
        version = "4"
        if pinned.startswith("yarn@"):
            version = shlex.quote(pinned.removeprefix("yarn@"))
        return f"YARN_NODE_LINKER=node-modules npx --yes --package @yarnpkg/cli-dist@{version} yarn install"
    if "yarn.lock" in paths:
        return "npx --yes yarn@1 install --frozen-lockfile"
    if paths & {"package-lock.json", "npm-shrinkwrap.json"}:
        return "npm ci --no-audit --no-fund"
    return "npm install --no-package-lock --no-audit --no-fund"


def _pnpm(files: Files, folder: str, pinned: str) -> str:
    """The release of pnpm that the package pins, or else one that reads its lock file."""
    if pinned.startswith("pnpm@"):
        return pinned
    if old := re.match(r"lockfileVersion: '?([56])", files.text(within(folder, "pnpm-lock.yaml"))):
        return f"pnpm@{int(old[1]) + 2}"
    return "pnpm@10"


def declared(files: Files, folder: str) -> set[str]:
    package = read(files, folder, "package.json")
    return {
        f"{name}@{version}"
        for kind in _KINDS
        for name, version in table(package, kind).items()
        if not str(version).startswith(("workspace:", "file:", "link:"))
    }
