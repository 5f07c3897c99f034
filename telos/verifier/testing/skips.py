"""Marks the skipped tests whose condition rests on the code that is being judged."""

from collections.abc import Callable

from msgspec.structs import replace

from telos.gate.testing.outcomes import Case, Report
from telos.gate.testing.outline import function_of
from telos.languages.sources import Sources


def with_skips_traced(
    report: Report, sources: Sources, is_new: Callable[[str], bool], is_changed: Callable[[str], bool], *, strict: bool
) -> Report:
    """Looks at the tests that `is_new` picks. Unless `strict`, the code may tell a test what machine it is on."""
    skipped = [test for test, case in report.cases.items() if case.outcome in ("marked", "skipped") and is_new(test)]
    causes = {name: _cause(sources, name, is_changed, strict) for name in set(map(function_of, skipped))}
    traced = {}
    for test in skipped:
        if path := causes[function_of(test)]:
            traced[test] = Case("skipped", f"its skip condition depends on {path}", skipped_by=path)
    return replace(report, cases=report.cases | traced)


def _cause(sources: Sources, test: str, is_changed: Callable[[str], bool], strict: bool) -> str:
    from telos.languages.skips import skip_condition

    condition = skip_condition(sources, test)
    if not condition.is_about_machine:
        return next(filter(is_changed, sources.reached_from(sorted(condition.code))), "")
    if strict:
        return next(filter(is_changed, sorted(condition.code)), "")
    return ""
