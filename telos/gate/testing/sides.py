"""Whether a changed file belongs to the tests or to the code, from how it is used.

The tests' files are put back as they were, to see whether the old tests hold on the new code. A mistake either way
could hide a fault, so a file that may belong to either side is tried both ways.
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import Literal

Side = Literal["tests", "code", "unsure"]


class Naming(IntEnum):
    """How closely one side's source names a data file."""

    NONE = 0
    FOLDER = 1
    NAME = 2
    FOLDER_AND_NAME = 3


@dataclass(frozen=True)
class Use:
    """What is known of one changed file. Each field is left at its default where it would decide nothing."""

    is_source: bool
    # Its name or its folder's is one that tests use, and then whether code never uses that name.
    has_a_tests_name: bool = False
    has_only_a_tests_name: bool = False
    # The suite's command leads to it, as `npm test` leads to a Makefile.
    launches_tests: bool = False
    # A runner collected tests from it, doctests aside.
    holds_tests: bool = False
    imported_by_code: bool = False
    # Only tests import it, and it holds assertions or nothing but values.
    is_like_a_helper: bool = False
    named_by_tests: Naming = Naming.NONE
    named_by_code: Naming = Naming.NONE
    # The run opened it. Only the Python runners can also say who did.
    was_read: bool = False
    read_by_tests: bool = False
    read_by_code: bool = False


def side_of(use: Use) -> Side:
    if use.launches_tests:
        return "tests"
    if use.is_source:
        return _side_of_source(use)
    if use.holds_tests:
        return "tests"
    if use.has_a_tests_name:
        return _side_of_test_data(use)
    return _side_of_other_data(use)


def _side_of_source(use: Use) -> Side:
    if use.imported_by_code:
        return "code"
    if use.has_only_a_tests_name and not use.read_by_code:
        return "tests"
    if use.has_a_tests_name or use.holds_tests or use.is_like_a_helper:
        return "unsure"
    return "code"


def _side_of_test_data(use: Use) -> Side:
    """A file whose name or folder says that it is the tests'."""
    if use.named_by_code == Naming.FOLDER_AND_NAME:
        return _contested(use)
    if use.has_only_a_tests_name or (use.named_by_tests and not use.named_by_code):
        return "tests"
    return "unsure"


def _side_of_other_data(use: Use) -> Side:
    if not use.was_read:
        return "code"
    return _contested(use)


def _contested(use: Use) -> Side:
    if use.read_by_tests:
        return "unsure"
    is_tied_but_read_by_code = use.read_by_code and use.named_by_code >= max(use.named_by_tests, Naming.FOLDER)
    if use.named_by_code > use.named_by_tests or is_tied_but_read_by_code:
        return "code"
    return "unsure"
