"""Takes personal data and private terms out of a text. As a command, it filters standard input."""

import json
import re
import sys
from pathlib import Path

SETTINGS = json.loads(Path(__file__).with_name("settings.json").read_text(encoding="utf-8"))
MARK = "[REDACTED]"
PATTERNS = {
    "email": r"(?<![\w.%+-])[\w.%+-]+@[\w-]+(?:\.[\w-]+)+",
    "phone": r"\+\d(?:[ -]?\d){7,14}(?!\d)|(?<![\d-])(?:\(\d{3}\) ?|\d{3}[-.])\d{3}[-.]\d{4}(?!\d)",
}


def passes_luhn(digits):
    return sum(sum(divmod(int(digit) * (1 + place % 2), 10)) for place, digit in enumerate(digits[::-1])) % 10 == 0


def cards(text):
    """Tries each run of whole groups of digits, as a card's number is often followed by its date."""
    for run in re.finditer(r"(?<!\d)(?=(\d(?:[ -]?\d){12,18})(?!\d))", text):
        digits = ""
        for group in re.finditer(r"\d+", run[1]):
            digits += group[0]
            if len(digits) >= 13 and passes_luhn(digits):
                yield run.start(), run.start() + group.end()
                break


def redact(text):
    patterns = [PATTERNS[kind] for kind in SETTINGS["redact"] if kind in PATTERNS]
    patterns += map(re.escape, SETTINGS["redact_terms"])
    spans = [match.span() for pattern in patterns for match in re.finditer(pattern, text, re.IGNORECASE)]
    spans += cards(text) if "card" in SETTINGS["redact"] else []
    pieces, done = [], 0
    for start, end in sorted(spans):
        if start >= done:
            pieces += [text[done:start], MARK]
        done = max(done, end)
    return "".join(pieces) + text[done:]


if __name__ == "__main__":
    sys.stdout.write(redact(sys.stdin.read()))
