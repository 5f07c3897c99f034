"""Go's file names, runner and settings. Pure."""

import re
from collections.abc import Set

from telos.languages.language import Language, Runner, Steering


def _test_main(name: str, text: str, tools: Set[str]) -> str:
    """`TestMain` decides whether a package's tests run, and with what status they end."""
    match = re.search(r"(?ms)^func\s+TestMain\s*\(.*?(^\}|\Z)", text)
    if match is None:
        return ""
    return match[0]


LANGUAGE = Language(
    suffixes=(".go",),
    runners={
        "go": Runner("runner", takes_trials=True, compiles_trials=True, caches=(".cache/go-build",), writes_caches=True)
    },
    test_name=r"[^/]*_test\.go",
    manifest_path=r"go\.(mod|sum|work|work\.sum)",
    steering=Steering(name=r"go\.work", mixed_name=r".*_test\.go", parts=_test_main),
    helper_source='"testing"',
    program_name=r"(.*/)?(go|gotestsum)",
    programs=("go",),
    install_marks=("pkg/tool",),
    unreachable=r"\bdial tcp\b|\breading https?://\S+: (40[137]|5\d\d)\b",
)
