"""Takes the reviews of a pull request as people's answers."""

from collections.abc import Callable, Sequence, Set
from functools import cache, cached_property

from msgspec.structs import replace

from telos.connectors.hosts.protocol import Host, Review
from telos.connectors.hosts.rest import HostFault
from telos.gate.code_owners import PLACES, owners_of
from telos.gate.policy import Policy, Signer, account
from telos.gate.requests import Answer
from telos.gate.verdict import Finding
from telos.merkle_dag.hashing import short
from telos.workspace.git.objects import Files


class Reviews:
    """`raised_at` gives the hashes of the requests at a commit, or None if that commit cannot be had.

    `policy` is the base's, with the people who are past their last day still in it.
    """

    def __init__(self, host: Host, policy: Policy, base: Files, raised_at: Callable[[str], Set[str] | None]) -> None:
        self._host, self._policy, self._raised_at = host, policy, cache(raised_at)
        self._can_write = cache(host.can_write)
        self._names_people = any(signer.role != "controller" for signer in policy.signers.values())
        self._code_owners = next(filter(None, map(base.text, PLACES[host.name])), "")
        # Why an approval did not count.
        self.notes: dict[str, None] = {}

    @cached_property
    def _standing(self) -> list[Review]:
        return self._host.reviews()

    @property
    def count_here(self) -> bool:
        """A policy that names people lets only those answer, and by a review only if it gives their logins."""
        accounts = self._policy.accounts("owner", "reviewer")
        return not self._names_people or any(each.startswith(f"{self._host.name}:") for each in accounts)

    def with_reviewers(self, policy: Policy, answers: Sequence[Answer]) -> Policy:
        """Where the policy names nobody, those who gave these answers are its owners."""
        if self._names_people:
            return policy
        logins = {answer.key.partition(":")[2] for answer in answers}
        people = {f"@{login}": Signer(role="owner", github=login, gitlab=login) for login in logins}
        return replace(policy, signers=policy.signers | people)

    def answers(self, finding: Finding) -> list[Answer]:
        """Raises `HostFault` only if the host leaves open what would decide this request."""
        fault = None
        found = []
        for index, review in enumerate(self._standing):
            try:
                if review.approves and self._counts(review, finding, self._standing[index + 1 :]):
                    key = account(self._host.name, review.login)
                    found.append(Answer(1, finding.request or "", "approve", "an approving review", key, 0))
            except HostFault as error:
                fault = error
        if fault and not found:
            raise fault
        return found

    def _counts(self, review: Review, finding: Finding, later: Sequence[Review]) -> bool:
        cause = ""
        if not self._may_answer(review.login, finding):
            cause = f"only {self.who(finding)} can answer it"
        elif any(not other.approves and self._may_answer(other.login, finding) for other in later):
            cause = "changes were requested since"
        elif (seen := self._raised_at(review.commit)) is None:
            cause = "the commit that it was given for is gone"
        elif finding.request not in seen:
            cause = "those lines have changed since"
        if cause:
            self.notes[f"the approval by {review.login} does not answer {short(finding.request or '')}: {cause}"] = None
        return not cause

    def _may_answer(self, login: str, finding: Finding) -> bool:
        if self._names_people:
            is_listed = account(self._host.name, login) in self._policy.accounts("owner", finding.role or "owner")
            return is_listed and self._can_write(login)
        if not self._can_write(login):
            return False
        owners = self._owners(finding)
        # People are asked about before teams, which a token may be unable to read.
        handles = sorted(
            (owner[1:] for owner in owners if owner.startswith("@")), key=lambda own: own.lower() != login.lower()
        )
        return not owners or any(self._host.is_among(login, handle) for handle in handles)

    def _owners(self, finding: Finding) -> list[str]:
        return owners_of(self._code_owners, finding.path or "*", self._host.name)

    def who(self, finding: Finding) -> str:
        if self._names_people:
            accounts = self._policy.accounts("owner", finding.role or "owner")
            logins = [each.partition(":")[2] for each in accounts if each.startswith(f"{self._host.name}:")]
            return " or ".join(logins) or "someone whom the policy names"
        return " or ".join(owner.removeprefix("@") for owner in self._owners(finding)) or "someone with write access"
