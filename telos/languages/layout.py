"""What a file's name suggests that it is. `gate/testing/sides.py` weighs that against how the file is used."""

import re
from functools import lru_cache

from .registry import LANGUAGES

_ALL = LANGUAGES.values()
# The name of a file that a runner collects tests from.
_TEST_NAME = f"(?:{'|'.join(language.test_name for language in _ALL)})$"
_SUPPORT_NAME = f"(?:{'|'.join(language.helper_name for language in _ALL)})$"
_MANIFEST = re.compile(f"(?:{'|'.join(language.manifest_path for language in _ALL)})$")
_TEST_FOLDER = (
    r"(^|/)(tests?|__tests__|__mocks__|__snapshots__|__fixtures__|e2e|test[_-]?(data|utils?|helpers?|support))/"
    r"|^(testing|spec|fixtures|goldens?)/"
)
# Below the root, code keeps its own files in folders with these names too.
_SUPPORT_FOLDER = rf"{_TEST_FOLDER}|/(fixtures|goldens?)/"
# Names and folders are matched apart, which is several times quicker over a large change.
_is_test_name = re.compile(_TEST_NAME).match
_is_test_side_name = re.compile(f"{_TEST_NAME}|{_SUPPORT_NAME}").match
_SOURCE_SUFFIXES = tuple(suffix for language in _ALL for suffix in language.suffixes)
_PROSE = re.compile(r"(?i)\.(mdx?|rst|adoc)$|(^|/)(readme|change(s|log)|news|history|authors)(\.txt)?$")
_SAMPLES = re.compile(r"(^|/)(_*fixtures?_*|test[_-]?data|templates?|vendor|third[_-]party|node_modules|\.[^/]+)/")
TEST_SIDE = f"(^|/)({_TEST_NAME}|{_SUPPORT_NAME})|{_SUPPORT_FOLDER}"


@lru_cache(maxsize=256)
def _is_support_folder(folder: str) -> bool:
    return re.search(_SUPPORT_FOLDER, folder) is not None


def is_test_file(path: str) -> bool:
    return _is_test_name(path, path.rfind("/") + 1) is not None


def is_test_side(path: str) -> bool:
    """Whether it is named like a test, or like a test's helper or data."""
    name = path.rfind("/") + 1
    return bool(_is_support_folder(path[:name]) or _is_test_side_name(path, name))


def is_plainly_test_side(path: str) -> bool:
    """Like `is_test_side`, without the names that code uses too."""
    return bool(re.search(_TEST_FOLDER, path) or _is_test_side_name(path, path.rfind("/") + 1))


def is_source(path: str) -> bool:
    return path.endswith(_SOURCE_SUFFIXES)


def is_manifest(path: str) -> bool:
    """Whether it says what a `setup` installs. Only its name and its folder's can tell."""
    name = path.rfind("/") + 1
    folder = path.rfind("/", 0, max(name - 1, 0)) + 1
    return bool(_MANIFEST.match(path, name) or _MANIFEST.match(path, folder))


def is_prose(path: str) -> bool:
    return _PROSE.search(path) is not None


def is_docs(path: str) -> bool:
    """Whether it builds or belongs to the manual, or only declares types."""
    return re.search(r"^docs?/|\.d\.[cm]?ts$", path) is not None


def is_sample(path: str) -> bool:
    """Whether it lies where files are kept as data or as someone else's code, so that its tests are not to be run."""
    return _SAMPLES.search(path) is not None


def home_of(test_file: str) -> str:
    """The folder whose code a test file is there to test, with its slash. The root is the empty string."""
    folder = test_file[: test_file.rfind("/") + 1]
    match = re.search(_TEST_FOLDER, folder)
    if match is None:
        return folder
    return folder[: match.start() + len(match[1] or "")]
