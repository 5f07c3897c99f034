"""JavaScript's and TypeScript's file names, runners and settings. Pure."""

import json
import re
from collections.abc import Set
from dataclasses import replace

from telos.languages.language import Language, Runner, Steering
from telos.languages.settings import shown_parts

_PACKAGE_MANAGERS = {"npm", "pnpm", "yarn"}
_RUNNER_PACKAGES = ("jest", "vitest", "mocha", "expect", "chai", "babel")
_HOOKS = re.compile(r"(pre|post)?(test|install)|prepare")
# Another program may build the code before it starts the runner, a loader may check types, and coverage counts marks.
_TRACED_ON_DISK = (
    r"^(?!(\S*/)?(node|(npx )?(jest|vitest))( |$))| --(experimental-test-)?coverage(?!=false)"
    r"| (-r|--(require|import|(experimental-)?loader))[ =]"
)


_RUNNER = Runner(
    "node_runner", traces_in_memory=True, traced_on_disk=_TRACED_ON_DISK, takes_trials=True, borrows=("node_modules",)
)


def _steering_parts(name: str, text: str, tools: Set[str]) -> str:
    package = json.loads(text or "{}")
    scripts = package.get("scripts", {})
    if tools.isdisjoint(_PACKAGE_MANAGERS):
        scripts = {key: script for key, script in scripts.items() if _HOOKS.fullmatch(key)}
    replaced = []
    for table in ("dependencies", "devDependencies", "overrides", "resolutions"):
        sources = package.get(table, {}).items()
        replaced += [(key, source) for key, source in sources if key in _RUNNER_PACKAGES and _is_a_place(source)]
    settings = {key: package.get(key) for key in (*_RUNNER_PACKAGES, *tools, "imports")}
    return shown_parts(settings | {"scripts": scripts, "replaced runners": replaced})


def _is_a_place(source: object) -> bool:
    """Whether a dependency is given as a path or a URL, and not as a version."""
    return re.search("[:/]", str(source)) is not None


def _what_installs(name: str, text: str) -> str:
    """The versions of the repository's own packages are left out."""
    if not name.endswith(".json"):
        return text
    data = json.loads(text)
    own = [package for path, package in data.get("packages", {}).items() if "node_modules" not in path]
    for package in (data, *own):
        package.pop("version", None)
    return json.dumps(data)


LANGUAGE = Language(
    suffixes=(".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx"),
    runners={
        "node": _RUNNER,
        "vitest": replace(_RUNNER, module="vitest", lists_by_skipping=True, shares_processes=True),
        "jest": replace(_RUNNER, module="jest", lists_by_skipping=True),
    },
    test_name=r"test(-[^/]*)?\.[cm]?[jt]s|[^/]*[._-](test|spec)\.[cm]?[jt]sx?",
    manifest_path=(
        r"(package|package-lock|npm-shrinkwrap)\.json|pnpm-(lock|workspace)\.yaml|\.pnpmfile\.cjs|bun\.lockb"
        r"|\.npmrc|\.yarnrc(\.yml)?"
    ),
    steering=Steering(
        name=(
            r"\.npmrc|\.yarnrc.*|\.swcrc|\.pnpmfile\.cjs|\.babelrc.*|\.mocharc.*|node\.config\.json"
            r"|(jest|vitest|vite|babel)\.(config|workspace|projects|setup)\..*"
        ),
        at_root="node_modules/",
        settings_of={"tsc": r"tsconfig[^/]*\.json"},
        mixed_name=r"package\.json",
        parts=_steering_parts,
    ),
    inline_test_marks=("import.meta.vitest",),
    helper_source=r"""["'](node:)?(assert(/strict)?|chai|vitest|@jest/globals)["']""",
    program_name=r".*node.*|.*(np[mx]|yarn)",
    programs=("node",),
    install_marks=("include/node",),
    what_installs=_what_installs,
    downloads=(".npm", ".cache/yarn", ".cache/pnpm"),
    unreachable=r"\b(ENOTFOUND|EAI_AGAIN|ECONNREFUSED|ETIMEDOUT|E40[13]|ERR_PNPM_FETCH_40[13])\b",
)
