"""Tells tests, with their fixtures and data, from the code that they test."""

import re

# A file that a runner collects tests from.
_TEST_FILE = re.compile(
    r"(^|/)(test_[^/]*\.py|[^/]*_tests?\.py|tests?\.py|[^/]*_test\.go|[^/]*[._-](test|spec)\.[cm]?[jt]sx?"
    r"|test(-[^/]*)?\.[cm]?[jt]s|[^/]*Tests?\.(java|kt|cs|php)|[^/]*_(spec|test)\.(rb|exs|sh))$"
)
_SUPPORT = re.compile(
    r"(^|/)(tests?|__tests__|__mocks__|__snapshots__|__fixtures__|e2e|test[_-]?data|fixtures|goldens?)/"
    r"|(^|/)test[_-]?(utils?|helpers?|support)(/|\.\w+$)|^(testing|spec)/|(^|/)conftest\.py$|\.(snap|golden|ambr)$"
)
_DATA = re.compile(r"\.(jsonl?|ya?ml|[ct]sv|txt|xml|out|expected|dat|bin)$")
TEST_SIDE = f"{_TEST_FILE.pattern}|{_SUPPORT.pattern}"


def is_test_file(path: str) -> bool:
    return _TEST_FILE.search(path) is not None


def could_be_test_data(path: str) -> bool:
    """Outside the tests' folders, such a file is theirs only if they alone name it."""
    return _DATA.search(path) is not None and not is_test_side(path)


def is_test_side(path: str) -> bool:
    return is_test_file(path) or _SUPPORT.search(path) is not None
