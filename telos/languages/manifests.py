"""Which files say what a setup installs, and which third-party packages they name."""

import ast
import configparser
import json
import posixpath
import re
import tomllib
from collections.abc import Iterator
from contextlib import suppress

from telos.merkle_dag.plan import Suite
from telos.workspace.git.repository import Files

_MANIFESTS = frozenset(
    """
    pyproject.toml setup.py setup.cfg tox.ini tox.toml hatch.toml uv.toml poetry.toml pip.conf Pipfile .python-version
    environment.yml environment.yaml package.json package-lock.json npm-shrinkwrap.json pnpm-lock.yaml
    pnpm-workspace.yaml .pnpmfile.cjs bun.lockb .npmrc .yarnrc .yarnrc.yml go.mod go.sum go.work go.work.sum Cargo.toml
    Gemfile composer.json mix.exs pom.xml build.gradle build.gradle.kts settings.gradle settings.gradle.kts
    libs.versions.toml packages.lock.json Directory.Packages.props Package.swift Package.resolved pubspec.yaml
    """.split()  # noqa: SIM905
)
_REQUIREMENTS = re.compile(r"(?i)(^|/)([^/]*(requirements|constraints)[^/]*|(requirements|reqs)[^/]*/[^/]+)\.(txt|in)$")
_DOCS = re.compile(r"(?i)(^|[/_.-])(docs?|documentation|sphinx|mkdocs)($|[/_.-])")
_NAMED = re.compile(r"([A-Za-z0-9][\w.-]*)(.*)", re.DOTALL)


def is_manifest(path: str) -> bool:
    name = path.rpartition("/")[2]
    if name.endswith((".txt", ".in")):
        return is_requirements(path)
    if name.endswith(".toml") and name.startswith("pylock."):
        return True
    return name in _MANIFESTS or name.endswith((".lock", ".gemspec", ".csproj"))


def is_requirements(path: str) -> bool:
    return _REQUIREMENTS.search(path) is not None


def declared(files: Files, suite: Suite) -> set[str]:
    """The third-party requirements that the suite's ecosystem declares in its folder."""
    program = posixpath.basename(suite.command[0])
    if suite.runner in ("pytest", "unittest") or re.match(r"python|pytest", program) or "venv/" in suite.command[0]:
        return _python(files, suite.cwd)
    if suite.runner in ("node", "vitest", "jest") or re.search(r"node|np[mx]$|yarn$", suite.command[0]):
        return _node(read(files, suite.cwd, "package.json"))
    if suite.runner == "go" or program in ("go", "gotestsum"):
        return go_requirements(files.text(within(suite.cwd, "go.mod")))
    return set()


def within(folder: str, name: str) -> str:
    return posixpath.normpath(posixpath.join(folder, name))


def under(files: Files, folder: str) -> list[str]:
    """The paths in a folder, given from that folder."""
    prefix = within(folder, "x")[:-1]
    return [path.removeprefix(prefix) for path in files.paths if path.startswith(prefix)]


def read(files: Files, folder: str, name: str) -> object:
    """A manifest in JSON, INI or TOML. One that cannot be read is empty."""
    text = files.text(within(folder, name))
    with suppress(ValueError, RecursionError, configparser.Error):
        if name.endswith(".json"):
            return json.loads(text)
        if not name.endswith((".cfg", ".ini")):
            return tomllib.loads(text)
        parser = configparser.RawConfigParser(strict=False)
        parser.read_string(text)
        return {section: dict(parser[section]) for section in parser.sections()}
    return {}


def at(value: object, *keys: str) -> object:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def table(value: object, *keys: str) -> dict[str, object]:
    found = at(value, *keys)
    return found if isinstance(found, dict) else {}


def strings(value: object) -> list[str]:
    """The strings in a list, or the lines of an INI value."""
    if isinstance(value, str):
        return [line.strip() for line in value.splitlines() if line.strip()]
    return [item for item in value if isinstance(item, str)] if isinstance(value, list | tuple) else []


def setup_arguments(source: str) -> dict[str, object]:
    """The literal keyword arguments in a `setup.py`, which is never run for this."""
    arguments: dict[str, object] = {}
    with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
        nodes = list(ast.walk(ast.parse(source)))
        names = {ast.unparse(node.targets[0]): node.value for node in nodes if isinstance(node, ast.Assign)}
        for node in nodes:
            if isinstance(node, ast.keyword) and node.arg:
                value = names.get(node.value.id, node.value) if isinstance(node.value, ast.Name) else node.value
                with suppress(ValueError, TypeError):
                    arguments[node.arg] = ast.literal_eval(value)
    return arguments


def go_requirements(source: str) -> set[str]:
    source = re.sub(r"//.*", "", source)
    blocks = re.findall(r"(?m)^\s*require\s*(\([^)]*\)|.*)", source)
    return {
        f"{name} {version}" for block in blocks for name, version in re.findall(r'([^\s("]+)"?\s+(v[^\s)]+)', block)
    }


def _node(package: object) -> set[str]:
    return {
        f"{name}@{version}"
        for kind in ("dependencies", "devDependencies", "optionalDependencies")
        for name, version in table(package, kind).items()
        if not str(version).startswith(("workspace:", "file:", "link:"))
    }


def _python(files: Files, folder: str) -> set[str]:
    project = read(files, folder, "pyproject.toml")
    own = _normal_name(str(at(project, "project", "name") or ""))
    found = set()
    for line in _python_lines(files, folder, project):
        if (named := _NAMED.match(re.sub(r"(^|\s)(#|--hash|\\$).*", "", line).strip())) is not None:
            name = _normal_name(named[1])
            versions, semicolon, marker = re.sub(r"[\s()]", "", named[2]).replace("'", '"').partition(";")
            if name not in (own, "python"):
                found.add(name + ",".join(sorted(versions.split(","))) + semicolon + marker)
    return found


def _normal_name(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def _python_lines(files: Files, folder: str, project: object) -> Iterator[str]:
    settings = read(files, folder, "setup.cfg")
    arguments = setup_arguments(files.text(within(folder, "setup.py")))
    yield from strings(at(project, "project", "dependencies"))
    yield from strings(at(project, "tool", "uv", "dev-dependencies"))
    for key in ("install_requires", "tests_require"):
        yield from strings(at(settings, "options", key)) + strings(arguments.get(key))
    for groups in (
        table(project, "project", "optional-dependencies"),
        table(project, "dependency-groups"),
        table(project, "tool", "pdm", "dev-dependencies"),
        table(settings, "options.extras_require"),
        table(arguments, "extras_require"),
    ):
        yield from (line for name, lines in groups.items() if not _DOCS.search(str(name)) for line in strings(lines))
    poetry, pipfile = table(project, "tool", "poetry"), read(files, folder, "Pipfile")
    for packages in (
        *(table(poetry, key) for key in ("dependencies", "dev-dependencies")),
        *(table(group, "dependencies") for name, group in table(poetry, "group").items() if not _DOCS.search(name)),
        *(table(pipfile, key) for key in ("packages", "dev-packages")),
    ):
        for name, wanted in packages.items():
            version = wanted if isinstance(wanted, str) else at(wanted, "version") or "*"
            yield name if version == "*" else f"{name} " + re.sub(r"^(?=\d)", "==", str(version))
    for path in under(files, folder):
        if path.count("/") <= 1 and is_requirements(path) and not _DOCS.search(path):
            yield from files.text(within(folder, path)).splitlines()
