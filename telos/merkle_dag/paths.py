"""Which paths may be declared, and what a declaration or a pattern covers."""

import re
import unicodedata
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from functools import cache

from . import limits
from .plan import Suite

EVIDENCE = ".telos"

# Spellings that some file system takes for `.git` or `.telos`.
_GIT = re.compile(r"(\.git|git~\d)[. ]*(:.*)?")
_TELOS = re.compile(r"(\.telos|telos~\d)[. ]*(:.*)?")


def folded(path: str) -> str:
    """A form of the path that is the same for all spellings which some file system treats as one name."""
    if path.isascii():
        return path.lower()
    return "".join(c for c in unicodedata.normalize("NFKC", path) if unicodedata.category(c) != "Cf").casefold()


def is_reserved(path: str) -> bool:
    path = folded(path)
    if "git" not in path and "telos" not in path:
        return False
    parts = path.replace("\\", "/").split("/")
    return bool(_TELOS.fullmatch(parts[0])) or any(_GIT.fullmatch(part) for part in parts)


def path_problem(path: str) -> str | None:
    """Why a plan may not declare `path`. A folder ends in a slash."""
    parts = path.removesuffix("/").split("/")
    if path.startswith(("/", "~/")) or re.match(r"[A-Za-z]:[/\\]", path):
        return "is absolute; give it from the repository's root"
    if ".." in parts:
        return "leaves the repository"
    if "" in parts or "." in parts:
        return "has an empty or `.` part; write it plainly, such as `src/app.py` or `src/`"
    if is_reserved(path):
        return "is inside .git or .telos, which can never be declared"
    # Brackets stay legal: web frameworks name files such as `pages/[id].tsx`.
    if "*" in path or "?" in path or re.search(r"\[[^\]/]*\w-\w\]|\[!", path):
        return "is a glob; name each file, or a folder with a slash at its end"
    if re.search(r"[\x00-\x1f\x7f\\]", path):
        return "holds a backslash or a control character"
    if len(path) > limits.PATH_CHARS or any(len(part.encode()) > 255 for part in parts):
        return "is too long"
    return None


def folders_of(path: str) -> Iterator[str]:
    """The folders that hold `path`, outermost first, each with its slash."""
    end = path.find("/")
    while 0 <= end < len(path) - 1:
        yield path[: end + 1]
        end = path.find("/", end + 1)


def covers(declared: Container[str], path: str) -> bool:
    return path in declared or any(folder in declared for folder in folders_of(path))


@cache
def matcher(patterns: tuple[str, ...]) -> Callable[[str], bool]:
    """A test for patterns written as in `.gitignore`."""
    if not patterns:
        return lambda path: False
    from pathspec import PathSpec

    return PathSpec.from_lines("gitignore", patterns).match_file


def pattern_problems(patterns: tuple[str, ...]) -> Iterator[str]:
    try:
        # Plain patterns are always valid, and most commands can then do without importing the library.
        matcher(tuple(pattern for pattern in patterns if not re.fullmatch(r"[\w*./-]+", pattern)))
    except (ValueError, re.error) as error:
        yield f"a pattern in {list(patterns)} cannot be read: {error}"


def suite_problems(suites: Iterable[Suite]) -> Iterator[str]:
    for suite in suites:
        yield from pattern_problems(suite.paths)
        if suite.cwd not in ("", ".") and (problem := path_problem(suite.cwd)):
            yield f"suite {suite.label}: cwd {suite.cwd!r} {problem}"
        if any("\0" in word for word in (*suite.command, suite.setup, *suite.env, *suite.env.values())):
            yield f"suite {suite.label}: it holds a NUL character"


def link_escapes(path: str, links: Mapping[str, str]) -> bool:
    """Whether following `path` through the tree's symbolic `links` leaves the repository or enters .git."""
    resolved: list[str] = []
    ahead = path.split("/")[::-1]
    hops = 0
    while ahead and hops < 64:
        part = ahead.pop()
        if part == "..":
            if not resolved:
                return True
            resolved.pop()
        elif part not in ("", "."):
            target = links.get("/".join([*resolved, part]))
            if target is None:
                resolved.append(part)
            elif target.startswith("/"):
                return True
            else:
                hops += 1
                ahead += target.split("/")[::-1]
    return is_reserved("/".join(resolved))
