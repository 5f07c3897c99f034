"""Tells tests, with their fixtures and data, from the code that they test."""

import re
from functools import lru_cache

# The name of a file that a runner collects tests from.
_TEST_NAME = (
    r"(?:test_[^/]*\.py|tests?\.py|test(-[^/]*)?\.[cm]?[jt]s"
    r"|[^/]*(?:_tests?\.py|_test\.go|[._-](test|spec)\.[cm]?[jt]sx?|Tests?\.(java|kt|cs|php)|_(spec|test)\.(rb|exs|sh)))$"
)
_SUPPORT_NAME = r"(?:conftest\.py|test[_-]?(utils?|helpers?|support)\.\w+|[^/]*\.(snap|golden|ambr))$"
_SUPPORT_FOLDER = (
    r"(^|/)(tests?|__tests__|__mocks__|__snapshots__|__fixtures__|e2e|test[_-]?(data|utils?|helpers?|support)|fixtures"
    r"|goldens?)/|^(testing|spec)/"
)
# Names and folders are matched apart, which is several times quicker over a large change.
_is_test_name, _is_test_side_name = re.compile(_TEST_NAME).match, re.compile(f"{_TEST_NAME}|{_SUPPORT_NAME}").match
_DATA = re.compile(r"\.(jsonl?|ya?ml|[ct]sv|txt|xml|out|expected|dat|bin)$")
TEST_SIDE = f"(^|/)({_TEST_NAME}|{_SUPPORT_NAME})|{_SUPPORT_FOLDER}"


@lru_cache(maxsize=256)
def _is_support_folder(folder: str) -> bool:
    return re.search(_SUPPORT_FOLDER, folder) is not None


def is_test_file(path: str) -> bool:
    return _is_test_name(path, path.rfind("/") + 1) is not None


def could_be_test_data(path: str) -> bool:
    """Outside the tests' folders, such a file is theirs only if they alone name it."""
    return _DATA.search(path) is not None and not is_test_side(path)


def is_test_side(path: str) -> bool:
    name = path.rfind("/") + 1
    return bool(_is_support_folder(path[:name]) or _is_test_side_name(path, name))
