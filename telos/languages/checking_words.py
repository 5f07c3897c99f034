"""Tells whether code checks anything by its words alone, for languages that have no more exact way."""

import re

_CHECKS = re.compile(
    r"(?i)assert|expect|should|\b[tb]\.(error|fatal|fail|is|deepEqual)|require\.|throw |exit|\[ |grep|diff|cmp"
)
_COMMENTS_AND_IMPORTS = re.compile(r"(?m)^\s*(//|#|import\b|.*\brequire\().*$")


def has_checking_words(source: str) -> bool:
    return ">>> " in source or _CHECKS.search(_COMMENTS_AND_IMPORTS.sub("", source)) is not None
