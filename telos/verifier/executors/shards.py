"""Splits a run of a whole suite into shards, and merges their reports into that of one run."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

from msgspec.structs import astuple

from telos.gate.testing.outcomes import WHOLE_RUN, Case, Reads, Report, Trace
from telos.languages.protocol import Job
from telos.workspace.threads import together

from .protocol import Executor


def spread(executor: Executor, job: Job, tree: str) -> Report:
    count = 1
    if job.suite.split and not (job.only or job.listing or job.hidden or job.marked):
        count = executor.slots(tree)
    if count > 1:
        shards = together(partial(executor.run, replace(job, shard=(n, count)), tree) for n in range(count))
        if report := merged(shards):
            return report
    return executor.run(job, tree)


def merged(shards: Sequence[Report]) -> Report | None:
    """A shard names the others' tests as listed. None where only an unsplit run can tell what that would report."""
    if faulted := next((shard for shard in shards if shard.fault), None):
        return faulted
    tests = shards[0].cases.keys() - {WHOLE_RUN}
    # Shards that collected different tests dealt them out differently, so one may have run twice or never.
    if any(shard.cases.keys() - {WHOLE_RUN} != tests for shard in shards):
        return None
    cases = _cases(shards, [test for test in shards[0].cases if test in tests])
    if cases is None:
        return None
    # An exit status with no failed test may come from the split itself, as one from a floor on coverage does.
    if any(WHOLE_RUN in shard.cases for shard in shards) and all(c.outcome != "failed" for c in cases.values()):
        return None
    return _joined(shards, cases)


def _cases(shards: Sequence[Report], tests: list[str]) -> dict[str, Case] | None:
    """Each test's case from the shard that ran it. None unless exactly one did."""
    cases = {}
    for test in tests:
        ran = [shard.cases[test] for shard in shards if shard.outcome(test) != "listed"]
        # What became of a file while it was being collected is reported by every shard.
        is_collection = len(ran) == len(shards) and {case.outcome for case in ran} in ({"failed"}, {"skipped"})
        if len(ran) != 1 and not is_collection:
            return None
        cases[test] = ran[0]
    return cases


def _joined(shards: Sequence[Report], cases: dict[str, Case]) -> Report:
    return Report(
        cases,
        output="\n".join(shard.output for shard in shards),
        loaded=_union(shard.loaded for shard in shards),
        patched=_union(shard.patched for shard in shards),
        collected=_union(shard.collected for shard in shards),
        disturbed=_union(shard.disturbed for shard in shards),
        reads=Reads(*map(_union, zip(*(astuple(shard.reads) for shard in shards), strict=True))),
        trace=_joined_traces([shard.trace for shard in shards]),
        durations={test: seconds for shard in shards for test, seconds in shard.durations.items()},
        seconds=max(shard.seconds for shard in shards),
    )


def _joined_traces(traces: Sequence[Trace]) -> Trace:
    reached: dict[str, tuple[int, ...]] = {}
    for trace in traces:
        reached |= {who: tuple(sorted({*marks, *reached.get(who, ())})) for who, marks in trace.reached.items()}
    return Trace(reached, tuple(value for trace in traces for value in trace.returned), traces[0].is_from_memory)


def _union(groups: Iterable[Iterable[str]]) -> tuple[str, ...]:
    return tuple(sorted({name for group in groups for name in group}))
