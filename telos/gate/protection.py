"""Which changes need an owner: the policy, CI, and whatever steers the tests."""

import json
import posixpath
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from telos.merkle_dag.paths import folded, matcher
from telos.merkle_dag.plan import Suite

from .layout import is_test_file
from .policy import Policy
from .requests import Edit, People, Request
from .verdict import Finding

_POLICY_AND_CI = re.compile(
    r"^(telos\.toml|\.(github|gitea|forgejo)/(workflows|actions)/.*|\.gitlab-ci\.ya?ml|\.gitlab/.*\.ya?ml"
    r"|\.(ci|circleci|buildkite|woodpecker|azure-pipelines)/.*|\.(travis|drone|woodpecker|cirrus)\.ya?ml"
    r"|\.?(azure-pipelines|bitbucket-pipelines|appveyor|cloudbuild)\.ya?ml|jenkinsfile|(\.github/|docs/)?codeowners)$"
)
# Matched from the last slash of a path, from any slash, and from its start. Apart, they are several times quicker.
_STEERING_NAME = (
    r"conftest\.py|\.?pytest\.(ini|toml)|(site|user)customize\.py|.*\.pyc|pyvenv\.cfg|\.npmrc|\.yarnrc.*|\.swcrc|go\.work"
    r"|\.pnpmfile\.cjs|\.babelrc.*|(jest|vitest|vite|babel)\.(config|workspace|projects|setup)\..*|\.mocharc.*"
    r"|node\.config\.json"
)
_STEERING_FOLDER = re.compile(
    r"/(((site|user)customize|site-packages|\.venv)/|entry_points\.txt$(?<=-info/entry_points\.txt))"
)
_STEERING_AT_ROOT = re.compile(r"(src/)?((_?pytest|pluggy|unittest)(\.py$|/)|[^/]*\.pth$)|node_modules/")
# Settings files that also hold other things. Only the parts that steer are compared.
_MIXED = ("pyproject.toml", "setup.cfg", "tox.ini", "package.json", "setup.py")
_LOADS_A_PLUGIN = re.compile(r"(?m)^.*(pytest11|sitecustomize|\.pth\b|\b(pytest|pluggy)\s*@|func TestMain\().*$")
_SETTINGS_OF = {"make": r"(gnu)?makefile", "tsc": r"tsconfig[^/]*\.json", "nox": r"noxfile\.py", "just": "justfile"}
_PACKAGE_MANAGERS = {"npm", "pnpm", "yarn"}
_FLOOR = re.compile(r"(?m)^(fail_under *= *)(\d+(?:\.\d+)?)(?=\s*$)")
_HOOKS = re.compile(r"(pre|post)?(test|install)|prepare")


class Protection:
    """`loaded` are the files that a run loaded as plug-ins or settings, and `tools` the packages that read those."""

    def __init__(
        self, policy: Policy, suites: Sequence[Suite], loaded: Iterable[str] = (), tools: Iterable[str] = ()
    ) -> None:
        self._listed = matcher(policy.paths.protected)
        self._named = {
            *(path for path in loaded if posixpath.basename(path) not in _MIXED),
            *(p for seat in policy.seats.values() for p in _named((*seat.command, seat.charter), "")),
        }
        self._tools = {"pytest", *(name for tool in tools for name in _spellings(tool))}
        for suite in suites:
            is_script = suite.is_opaque
            self._named |= {path for path in _named(suite.command, suite.cwd) if is_script or not is_test_file(path)}
            self._named |= {path for path in _named([suite.setup], suite.cwd) if path.endswith((".sh", ".bash"))}
            if is_script:
                self._tools |= _programs(suite.command)
        names = [rf"\.?{re.escape(t)}(\.ini|\.toml|rc[^/]*|\.config\.[^/]*)" for t in sorted(self._tools)]
        names += [pattern for tool, pattern in _SETTINGS_OF.items() if tool in self._tools]
        self._settings = re.compile("|".join([_STEERING_NAME, *names]), re.DOTALL)

    def reason(self, path: str) -> str | None:
        """Why the whole file needs an owner."""
        name = folded(path)
        if _POLICY_AND_CI.match(name):
            return "it is the policy" if name == "telos.toml" else "it defines CI"
        if (
            self._settings.fullmatch(name, name.rfind("/") + 1)
            or _STEERING_FOLDER.search("/" + name)
            or _STEERING_AT_ROOT.match(name)
        ):
            return "it steers the test runner"
        if path in self._named:
            return "a suite or a seat runs it"
        return "the policy protects it" if self._listed(path) else None

    def concerns(self, path: str) -> bool:
        return path.rpartition("/")[2] in _MIXED or path.endswith("_test.go") or self.reason(path) is not None

    def findings(self, people: People, edits: Mapping[str, Edit]) -> Iterator[Finding]:
        for path, edit in edits.items():
            is_same = edit.before == edit.after or (
                path.endswith(".coveragerc") and edit.before == _with_old_floor(edit)
            )
            if is_same and edit.modes[0] == edit.modes[1]:
                continue
            reason = self.reason(path) or ("it is a link" if "120000" in edit.modes and self.concerns(path) else None)
            if reason:
                request = Request("protected", path, *edit.lines())
            elif self.concerns(path) and self._steers_anew(path, edit):
                old, new = (self._steering(path, text) for text in (edit.before, edit.after))
                reason, request = "these settings steer the test runner", Request("protected", path, old, new)
            else:
                continue
            yield from people.ask(request, f"an owner must approve this change: {reason}", path=path)

    def _steers_anew(self, path: str, edit: Edit) -> bool:
        return self._steering(path, edit.before) != self._steering(path, _with_old_floor(edit))

    def _steering(self, path: str, text: str | None) -> str:
        name, text = posixpath.basename(path), (text or "").removeprefix("\ufeff").replace("\r\n", "\n")
        try:
            if name == "pyproject.toml":
                parts = self._pyproject(tomllib.loads(text))
            elif name == "package.json":
                parts = self._package(json.loads(text or "{}"))
            elif name in ("setup.cfg", "tox.ini"):
                parts = self._sections(text)
            else:
                # A plug-in or a TestMain is code, so all of the file that holds one counts.
                return text if _LOADS_A_PLUGIN.search(text) and name == "setup.py" else _test_main(text)
        except (ValueError, AttributeError, TypeError, RecursionError):
            return text
        parts["plug-ins"] = [match[0].strip() for match in _LOADS_A_PLUGIN.finditer(text)]
        kept = {key: value for key, value in parts.items() if value}
        return json.dumps(kept, indent=1, sort_keys=True, default=str, ensure_ascii=False) if kept else ""

    def _pyproject(self, data: dict[str, Any]) -> dict[str, Any]:
        tool = data.get("tool", {})
        return {f"tool.{name}": tool.get(name) for name in self._tools} | {
            "entry points": data.get("project", {}).get("entry-points", {}).get("pytest11"),
            "poetry plug-ins": tool.get("poetry", {}).get("plugins", {}).get("pytest11"),
            "backend-path": data.get("build-system", {}).get("backend-path"),
        }

    def _package(self, data: dict[str, Any]) -> dict[str, Any]:
        runs_scripts = bool(self._tools & _PACKAGE_MANAGERS)
        runners = ("jest", "vitest", "mocha", "expect", "chai", "babel")
        sources = (data.get(key, {}) for key in ("dependencies", "devDependencies", "overrides", "resolutions"))
        return {name: data.get(name) for name in (*runners, *self._tools, "imports")} | {
            "scripts": {k: v for k, v in data.get("scripts", {}).items() if runs_scripts or _HOOKS.fullmatch(k)},
            "replaced runners": [
                (k, v) for s in sources for k, v in s.items() if k in runners and re.search("[:/]", str(v))
            ],
        }

    def _sections(self, text: str) -> dict[str, Any]:
        pieces = re.split(r"(?m)^\[([^\]\n]*)\]", text)
        sections: dict[str, Any] = {}
        for title, body in zip(pieces[1::2], pieces[2::2], strict=True):
            tool = re.split(r"[-:.]", title.removeprefix("tool:"))[0]
            if tool in self._tools or "pytest11" in body:
                sections.setdefault(title, []).extend(line for line in body.splitlines() if line.strip())
        return sections


def _spellings(package: str) -> set[str]:
    """The names under which a package may keep its settings."""
    names = {package, package.removeprefix("pytest_")}
    return names | {name.replace("_", "-") for name in names}


def _with_old_floor(edit: Edit) -> str | None:
    """The new text with the old floor on coverage, if that was raised: a stricter run needs nobody's approval."""
    old, new = (_FLOOR.findall(text or "") for text in (edit.before, edit.after))
    if edit.after and len(old) == len(new) == 1 and float(new[0][1]) > float(old[0][1]):
        return _FLOOR.sub("".join(old[0]), edit.after)
    return edit.after


def _test_main(text: str) -> str:
    match = re.search(r"(?ms)^func\s+TestMain\s*\(.*?(^\}|\Z)", text)
    return match[0] if match else ""


def _named(command: Iterable[str], cwd: str) -> Iterator[str]:
    """The paths that a command's words could stand for, with the files that would answer to `-m name`."""
    words = [word for part in command for word in (part, *re.findall(r"[\w./@+-]+", part)) if word]
    line = " ".join(command)
    modules = [name.replace(".", "/") for name in re.findall(r"(?:^|\s)-m\s+([\w.]+)", line)]
    for word in (*words, *(module + end for module in modules for end in (".py", "/__main__.py"))):
        yield posixpath.normpath(posixpath.join(cwd, word))


def _programs(command: Iterable[str]) -> set[str]:
    """The tools that a command starts: the first word of each of its parts, and what a launcher is told to run."""
    starts = r"(?:^|[;&|]\s*|\s-[a-z]*c\s+|\s-m\s+|\b(?:npx|run|exec)\s+)([\w./-]+)"
    return {posixpath.basename(word).lower() for word in re.findall(f"(?={starts})", " ".join(command))}
