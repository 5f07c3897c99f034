"""Which changes need an owner: the policy, CI, what the policy protects, and whatever steers the tests."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from telos.merkle_dag.paths import folded, matcher

from .edits import Edit
from .policy import FILE, Policy
from .requests import People, Request
from .verdict import Finding

_POLICY_AND_CI = re.compile(
    r"^(telos\.toml|\.(github|gitea|forgejo)/(workflows|actions)/.*|\.gitlab-ci\.ya?ml|\.gitlab/.*\.ya?ml"
    r"|\.(ci|circleci|buildkite|woodpecker|azure-pipelines)/.*|\.(travis|drone|woodpecker|cirrus)\.ya?ml"
    r"|\.?(azure-pipelines|bitbucket-pipelines|appveyor|cloudbuild)\.ya?ml|jenkinsfile|(\.github/|docs/)?codeowners)$"
)


@dataclass(frozen=True)
class Steers:
    """How a file steers the tests: as a whole, for a `reason`, or else by these parts of its old and its new text."""

    reason: str = ""
    before: str = ""
    after: str = ""
    # Such a file could steer the tests or CI, and this change of it does not.
    is_harmless: bool = False


def protected_reason(policy: Policy, path: str, steering_reason: str = "") -> str:
    """Why the whole file needs an owner, if it does."""
    name = folded(path)
    if name == FILE:
        return "it is the policy"
    if _POLICY_AND_CI.match(name):
        return "it defines CI"
    if not steering_reason and matcher(policy.paths.protected)(path):
        return "the policy protects it"
    return steering_reason


def protection_findings(people: People, edits: Mapping[str, Edit], steering: Mapping[str, Steers]) -> Iterator[Finding]:
    for path, edit in edits.items():
        if not edit.is_change:
            continue
        steers = steering.get(path, Steers())
        if steers.is_harmless and not matcher(people.policy.paths.protected)(path):
            continue
        if reason := protected_reason(people.policy, path, steers.reason):
            request = Request("protected", path, *edit.lines())
        elif steers.before != steers.after:
            reason = "these settings steer the test runner"
            request = Request("protected", path, steers.before, steers.after)
        else:
            continue
        yield from people.ask(request, f"an owner must approve this change: {reason}", path=path)
