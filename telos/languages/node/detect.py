"""Suites for Node packages."""

import posixpath
import re
import shlex
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from msgspec.structs import replace

from telos.languages.manifests import at, read, strings, table, under, within
from telos.languages.projects import confined, folders_with, outermost
from telos.languages.running import without
from telos.merkle_dag.plan import Suite
from telos.workspace.git.objects import Files

from .running import owns

_KINDS = ("dependencies", "devDependencies", "optionalDependencies")
_WRAPPERS = ("cross-env", "env", "npx", "c8", "nyc")
_PROGRAMS = ("vitest", "jest", "mocha", "_mocha", "node", "tsx")
_BUILDS = re.compile(r"(tsc|tsup|tsdown|unbuild|rollup|babel|esbuild)\b(?!.*--noEmit)")


def suites(files: Files, root: Path) -> list[Suite]:
    paths = files.paths
    members = _members(files)
    top = _suite(files, "", "") if "package.json" in paths else None
    if top and (top.runner != "command" or not members):
        return [top]
    if members:
        found = [suite for folder in members if (suite := _suite(files, folder, ""))]
        return found or ([top] if top else [])
    folders = outermost(folders_with(paths, "package.json".__eq__))
    if found := [suite for folder in folders if (suite := _suite(files, folder, folder))]:
        return found
    return [Suite("node", ("node", "--test"))] if _imports_node_test(files, "") else []


def _members(files: Files) -> list[str]:
    """The folders of the root package's workspaces."""
    workspaces = at(read(files, "", "package.json"), "workspaces")
    patterns = strings(at(workspaces, "packages") or workspaces)
    patterns += re.findall(r"""(?m)^\s*-\s*["']?([^"'\s#]+)""", files.text("pnpm-workspace.yaml"))
    folders = [posixpath.dirname(path) for path in files.paths if path.endswith("/package.json")]
    return [
        folder
        for folder in folders
        if any(
            fnmatchcase(folder, pattern) and ("**" in pattern or folder.count("/") == pattern.count("/"))
            for pattern in map(posixpath.normpath, patterns)
        )
        and not any(fnmatchcase(folder + "/", pattern[1:] + "*") for pattern in patterns if pattern.startswith("!"))
    ]


def _imports_node_test(files: Files, folder: str) -> bool:
    return any(owns(path) and "node:test" in files.text(within(folder, path)) for path in under(files, folder))


def _suite(files: Files, folder: str, top: str) -> Suite | None:
    """`top` is the folder that the package is installed from."""
    if not any(map(owns, under(files, folder))):
        return None
    package = read(files, folder, "package.json")
    scripts = {name: script for name, script in table(package, "scripts").items() if isinstance(script, str)}
    needs = {name for kind in _KINDS for name in table(package, kind)}
    script = "" if "no test specified" in scripts.get("test", "") else scripts.get("test", "")
    steps = list(_steps(f"{scripts.get('pretest', '')} && {script}", scripts))
    up = posixpath.relpath(top or ".", folder or ".")

    def program(name: str) -> str:
        # pnpm links a program into the package that asks for it. The others hoist it.
        is_own = name in needs and files.text(within(top, "pnpm-workspace.yaml"))
        return within("" if is_own else up, f"node_modules/.bin/{name}")

    suite = None
    for index, step in enumerate(steps):
        if suite := _recognised(step):
            name, *arguments = suite.command
            command = (name if name == "node" else program(name), *arguments)
            builds = [shlex.join([program(w[0]), *w[1:]]) for w in steps[:index] if _BUILDS.match(" ".join(w))]
            if builds:
                command = ("sh", "-c", " && ".join([*builds, 'exec "$@"']), "sh", *command)
            suite = replace(suite, command=command)
            break
    if suite and suite.runner == "node" and not _imports_node_test(files, folder):
        suite = None
    if not suite and script:
        suite = Suite("command", ("npm", "test"))
    elif not suite and "vitest" in needs:
        suite = Suite("vitest", (program("vitest"), "run"))
    elif not suite and "jest" in needs:
        suite = Suite("jest", (program("jest"),))
    elif not suite and _imports_node_test(files, folder):
        suite = Suite("node", ("node", "--test"))
    if not suite:
        return None
    has_needs = needs or (not top and _members(files))
    setup = (f"cd {up} && " if up != "." else "") + _install(files, top) if has_needs else ""
    suite = confined(replace(suite, setup=setup), folder)
    # A workspace's tests can be broken from any other workspace.
    return suite if folder == top else replace(suite, paths=())


def _steps(script: str, scripts: dict[str, str], depth: int = 0) -> Iterator[list[str]]:
    """The commands of a script, with those of the scripts that it runs."""
    for step in re.split(r"&&|;", script):
        try:
            words = shlex.split(step)
        except ValueError:
            continue
        if words[:1] not in (["npm"], ["pnpm"], ["yarn"], ["run-s"], ["npm-run-all"]):
            yield from [words] if words else []
            continue
        rest = [word for word in words[1:] if word not in ("run", "run-script", "exec", "-s", "--silent", "--")]
        if words[0] in ("run-s", "npm-run-all"):
            called = [text for pattern in rest for name, text in scripts.items() if fnmatchcase(name, pattern)]
        elif rest and rest[0] in scripts:
            called = [f"{scripts[rest[0]]} {shlex.join(rest[1:])}"]
        else:
            called = [shlex.join(rest)]
        for text in called if depth < 5 else ():
            yield from _steps(text, scripts, depth + 1)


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
    # Coverage is no part of the verdict, and the canary's failure keeps some runners from measuring it.
    arguments = [
        word for word in arguments if not re.match(r"--(experimental-test-|test-)?coverage(=|\.\S*=|-\S*=|$)", word)
    ]
    if name == "vitest":
        return Suite("vitest", (name, "run", *(w for w in arguments if w not in ("run", "watch", "dev"))), env=env)
    if name == "jest" or any(re.search(r"node_modules/.*\bjest(\.js)?$", word) for word in arguments):
        return Suite("jest", (name, *arguments), env=env)
    if name.endswith("mocha"):
        kept = without(arguments, ("--bail", "-b", "--watch", "-w"), ("--reporter", "-R"))
        report = ("--no-bail", "--reporter", "xunit", "--reporter-option", "output={report}")
        return Suite("junit", ("mocha", *kept, *report), env=env)
    return Suite("node", (name, *arguments), env=env) if "--test" in arguments else None


def _install(files: Files, folder: str) -> str:
    paths = set(under(files, folder))
    pinned = str(at(read(files, folder, "package.json"), "packageManager") or "").partition("+")[0]
    if "pnpm-lock.yaml" in paths or pinned.startswith("pnpm@"):
        old = re.match(r"lockfileVersion: '?([56])", files.text(within(folder, "pnpm-lock.yaml")))
        usual = f"pnpm@{int(old[1]) + 2}" if old else "pnpm@10"
        return f"npx --yes {shlex.quote(pinned if pinned.startswith('pnpm@') else usual)} install"
    if "yarn.lock" in paths and "__metadata:" in files.text(within(folder, "yarn.lock")):
        version = shlex.quote(pinned.removeprefix("yarn@") if pinned.startswith("yarn@") else "4")
        return f"YARN_NODE_LINKER=node-modules npx --yes --package @yarnpkg/cli-dist@{version} yarn install"
    if "yarn.lock" in paths:
        return "npx --yes yarn@1 install --frozen-lockfile"
    locked = paths & {"package-lock.json", "npm-shrinkwrap.json"}
    return f"npm {'ci' if locked else 'install --no-package-lock'} --no-audit --no-fund"


def declared(files: Files, folder: str) -> set[str]:
    package = read(files, folder, "package.json")
    return {
        f"{name}@{version}"
        for kind in _KINDS
        for name, version in table(package, kind).items()
        if not str(version).startswith(("workspace:", "file:", "link:"))
    }
