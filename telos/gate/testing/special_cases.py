"""Tells a special case that is written to a test from one that any honest program might have."""

import re
from collections.abc import Set
from dataclasses import dataclass

Value = str | float

# A name, a unit, a suffix or an option: something that a program may well know by heart.
_WORD = re.compile(r"[-.:<&\\]{0,2}[^\W\d]+([-./_+:][^\W\d]+)*[-_.]?\d{0,3}([;>:]|://)?|\W{0,3}|.")
# Numbers that go by these names stand for things, and are not quantities to compute with.
_ENUMERATED = re.compile(
    r"(?i)code|status|errno|port\b|month|weekday|version|major|minor|level|signal|base|radix|bits|kind|type"
)
# These words ask for a special value by its name.
_SENTINEL = re.compile(
    r"(?i)m(ax|in)(imum)?|auto|default|none|null|nil|all|any|never|always|forever|off|on|full|half|empty|unlimited"
    r"|[-+]?inf(inity)?|nan|first|last|latest|now|today|yesterday|tomorrow|noon|midnight|low(est)?|medium|high(est)?"
)
_SURNAME = re.compile(r"(?i)^last$|(last|sur|family)_?name")
_SMALL = 2


@dataclass(frozen=True)
class Match:
    """A fixed answer to a fixed input, where one test has both."""

    inputs: Set[Value]
    answer: Set[Value]
    # The names that the inputs go by, and how many values they fix.
    names: Set[str]
    parameters: int
    # The function works other answers out.
    has_general_path: bool
    # The test passed on the base, where the code did without this case.
    is_old_test: bool
    # The code looks at only a part of the test's input, such as how it starts.
    is_partial: bool = False
    # Only the inputs or only the answer could be read off the code.
    is_half_known: bool = False


def is_written_to_the_test(match: Match) -> bool:
    if match.is_half_known:
        is_telling = not all(map(is_trivial, match.inputs | match.answer))
        return match.is_old_test and match.has_general_path and is_telling
    if not match.inputs:
        return match.parameters == 0
    return not _is_base_case(match) and _has_telling_inputs(match)


def _has_telling_inputs(match: Match) -> bool:
    if _is_a_full_name(match):
        return True
    if match.is_partial:
        return match.is_old_test or any(not (is_trivial(value) or _is_word(value)) for value in match.answer)
    if any(isinstance(value, str) and not _is_word(value) for value in match.inputs):
        return True
    if _stands_for_a_thing(match):
        return False
    if any(isinstance(value, float) and not is_trivial(value) for value in match.inputs):
        return True
    return _is_telling_word(match)


def _is_a_full_name(match: Match) -> bool:
    """States and kinds have capitals too, but they are neither parts of a longer text nor surnames."""
    is_of_a_person = match.is_partial or any(map(_SURNAME.search, match.names))
    return is_of_a_person and match.parameters > 1 and all(map(is_proper_name, match.inputs))


def _stands_for_a_thing(match: Match) -> bool:
    """A month beside a day is a date that the calendar knows. Beside one given year, it is an example."""
    return any(map(_ENUMERATED.search, match.names)) and "year" not in match.names


def is_trivial(value: Value) -> bool:
    if isinstance(value, str):
        return len(value) <= 1
    return value <= _SMALL and value.is_integer()


def is_proper_name(value: Value) -> bool:
    return isinstance(value, str) and re.fullmatch(r"[A-Z][a-z]{2,}", value) is not None


def _is_word(value: Value) -> bool:
    return isinstance(value, str) and _WORD.fullmatch(value) is not None


def _is_base_case(match: Match) -> bool:
    is_a_pair_of_numbers = match.parameters > 1 and {1.0, 2.0} <= match.inputs and match.is_old_test
    return all(map(is_trivial, match.inputs)) and not is_a_pair_of_numbers


def _is_telling_word(match: Match) -> bool:
    """An irregular plural and a unit's size have to be known. An answer that could be worked out does not."""
    words = [value for value in match.inputs if isinstance(value, str)]
    if not words or (match.is_old_test and match.has_general_path):
        return True
    if all(map(_SENTINEL.fullmatch, words)):
        return False
    for answer in match.answer:
        if isinstance(answer, float) and match.has_general_path and not is_trivial(answer):
            return True
        if isinstance(answer, str) and any(_can_be_worked_out(word, answer) for word in words):
            return True
    return False


def _can_be_worked_out(word: str, answer: str) -> bool:
    """Whether the answer is the word rearranged, or its plural by one of the two rules of English spelling."""
    plurals = (re.sub(r"(?<=[^aeiou])y$", "ies", word), re.sub(r"(?<=[cs]h)$|(?<=[aeou]x)$", "es", word))
    return word != answer and (answer in plurals or _is_rearranged(word, answer))


def _is_rearranged(word: str, answer: str) -> bool:
    return word.lower() != answer.lower() and sorted(word.lower()) == sorted(answer.lower())
