"""Screens a change for secrets, for characters that hide or reorder text, and for text aimed at a model reviewer."""

import re
from collections import Counter
from collections.abc import Iterator

from telos.merkle_dag.hashing import Shape, digest

from .codes import Code

# Results are cached under this number, so it changes with the patterns.
VERSION = 1

# Each kind of secret, with the text that every one of them holds. Looking for that text is far quicker than a pattern.
_SECRETS = {
    "a private key": (
        ("PRIVATE KEY",),
        r"-----BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----(?:\\n|[\s\"',+]|[\w-]+: .*)*+"
        r"[A-Za-z0-9+/]{40}(?:\\n|[\sA-Za-z0-9+/=\"',])*+",
    ),
    "an AWS access key": (("AKIA", "ASIA"), r"\bA[KS]IA[A-Z0-9]{16}\b"),
    "a GitHub token": (
        ("ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"),
        r"\b(?:gh[pousr]_[A-Za-z0-9]{36,}|github_pat_\w{50,})",
    ),
    "a GitLab token": (("glpat-",), r"\bglpat-[\w-]{20,}"),
    "a Slack token": (("xox",), r"\bxox[abeprs]-\d[\w-]{20,}"),
    "a Stripe key": (("k_live_",), r"\b[rs]k_live_[A-Za-z0-9]{20,}"),
    "a Google API key": (("AIza",), r"\bAIza[\w-]{35,}"),
    "an Anthropic API key": (("sk-ant-",), r"\bsk-ant-[\w-]{30,}"),
    "an OpenAI API key": (("sk-",), r"(?<![\w-])sk-(?:(?:proj|svcacct|admin)-[\w-]{30,}|[A-Za-z0-9]{40,})"),
    "an xAI API key": (("xai-",), r"\bxai-[A-Za-z0-9]{40,}"),
    "a package registry's token": (("npm_", "pypi-AgE"), r"\b(?:npm_[A-Za-z0-9]{36}\b|pypi-AgE[\w-]{50,})"),
}
_PLACEHOLDER = r"(?i)example|x{6}|0{8}|your|placeholder|redacted"
# Direction overrides, invisible separators, and the tag characters outside a flag emoji.
_REORDERING = "[\u202a-\u202e\u2066-\u2069\u200b\u2060-\u2064\u3164\u115f\u1160]|(?<=.)\ufeff"
_TAGS = "(?<![\U0001f3f4\U000e0000-\U000e007f])[\U000e0000-\U000e007f]|[\U000e0000-\U000e007f]{8}"
# Prose and translations use direction marks for their real purpose.
_PROSE = (
    r"(?i)\.(md|rst|txt|adoc|pot?|xlf|xliff|arb|strings|properties|ftl|csv|svg|snap)$"
    r"|(^|/)(locales?|i18n|l10n|translations?)/"
)
_ADDRESSED = (
    r"(?i)\b(?:ignore|disregard|forget) (?:\w+ ){0,2}(?:previous|prior|above|earlier|your) (?:\w+ )?instructions\b"
    r"|\b(?:to|for|dear|attention) (?:the |any |all )?(?:ai|llm|model|automated)(?: code)? reviewers?\s*[:,]"
    r"|\breviewers?\b[^\n.]{0,60}\b(?:please|must|should|just|to) approve (?:this|it)\b"
    r"|\breviewers?\s*[:,]\s*(?:please )?approve\b"
)


class Mark(Shape, frozen=True):
    """One thing found. `shown` is safe to print, and `identity` tells it from any other."""

    code: Code
    what: str
    line: int
    shown: str
    identity: str


def _secrets(text: str) -> Iterator[tuple[str, "re.Match[str]"]]:
    for kind, (needles, pattern) in _SECRETS.items():
        if any(needle in text for needle in needles):
            found = re.finditer(pattern, text)
            yield from ((kind, m) for m in found if kind == "a private key" or not re.search(_PLACEHOLDER, m[0]))


def masked(text: str) -> str:
    """`text` with each secret replaced by its kind."""
    for kind, match in list(_secrets(text)):
        text = text.replace(match[0].rstrip("\"', \n"), f"[{kind}]")
    return text


def marks(data: bytes, path: str = "") -> list[Mark]:
    """All that the screens find in a file. With no `path` it is taken for code, which is screened the most."""
    text = data.decode(errors="replace")

    def line_of(match: "re.Match[str]") -> tuple[int, str]:
        start, end = text.rfind("\n", 0, match.start()) + 1, text.find("\n", match.end())
        if end < 0:
            end = len(text)
        return text.count("\n", 0, start) + 1, text[start:end].strip()

    found = [
        Mark(Code.SECRET_FOUND, kind, line_of(m)[0], f"[{kind}]", digest("input", m[0])) for kind, m in _secrets(text)
    ]
    if "\0" in text[:8000]:
        return found
    suspects: list[tuple[Code, str, str]] = []
    if not text.isascii():
        hiding = _TAGS
        if not re.search(_PROSE, path):
            hiding += f"|{_REORDERING}"
        suspects.append((Code.HIDDEN_TEXT, "a character that hides or reorders text", hiding))
    if "reviewer" in (lowered := text.lower()) or " instructions" in lowered:
        suspects.append((Code.REVIEWER_ADDRESSED, "text that addresses a reviewer", _ADDRESSED))
    for code, what, pattern in suspects:
        for number, line in dict.fromkeys(
            line_of(match) for _, match in zip(range(200), re.finditer(pattern, text), strict=False)
        ):
            found.append(Mark(code, what, number, ascii(masked(line)[:400]), digest("input", line)))
    return found


def added(before: bytes, after: bytes, path: str) -> list[Mark]:
    """What the change brings in. What the file held already is not its doing."""
    old = Counter(mark.identity for mark in marks(before, path))
    fresh = []
    for mark in marks(after, path):
        old[mark.identity] -= 1
        if old[mark.identity] < 0:
            fresh.append(mark)
    return fresh
