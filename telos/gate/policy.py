"""`telos.toml`: whom the base trusts, who reviews, how tests run and what is protected."""

from collections.abc import Iterator
from datetime import date
from typing import Annotated, Literal, get_args

import msgspec
from msgspec import Meta, field

from telos.merkle_dag import limits
from telos.merkle_dag.documents import Malformed, checked, parse
from telos.merkle_dag.hashing import Shape
from telos.merkle_dag.paths import pattern_problems, suite_problems
from telos.merkle_dag.plan import Name, Suite

FILE = "telos.toml"

Provider = Literal["anthropic", "openai", "xai", "gemini", "openai-compatible", "mcp", "command", "agent", "rules"]
Role = Literal["controller", "owner", "reviewer"]
RiskClass = Literal[
    "documentation-only", "application", "data", "authentication", "authorization", "secrets", "infrastructure",
    "deployment", "payments", "privacy", "governance",
]  # fmt: skip
RISK_CLASSES: tuple[RiskClass, ...] = get_args(RiskClass)
Action = Literal["plan", "review", "build"]
Day = Annotated[str, Meta(pattern=r"^(\d{4}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01]))?$")]
Login = Annotated[str, Meta(pattern=r"^\w[\w.-]*$")]
Dollars = Annotated[float, Meta(ge=0)]
Port = Annotated[int, Meta(ge=1, le=65_535)]
Minutes = Annotated[int, Meta(ge=1, le=7 * 24 * 60)]


def is_current(until: str, at: float) -> bool:
    """Whether the time `at` lies before the end of the day `until`, in UTC. No day means no end."""
    if not until:
        return True
    year, month, day = map(int, until.split("-"))
    # The days are counted from the month's first, since a stored policy may name one past the month's end.
    days_before_month = (date(max(year, date.min.year), month, 1) - date(1970, 1, 1)).days
    return at < (days_before_month + day) * 86_400


class Signer(Shape, frozen=True):
    """It has a `role`, and a `key`, an account on a code host, or both."""

    key: Annotated[str, Meta(pattern=r"^(ed25519:[0-9a-f]{64}|(ssh-|ecdsa-|sk-)\S+ [A-Za-z0-9+/=]+( .*)?)$")] = ""
    role: Role | None = None
    # The last day on which it signs. What it signed until then still replays.
    until: Day = ""
    github: Login = ""
    gitlab: Login = ""

    @property
    def identity(self) -> str:
        """The key without its comment."""
        return " ".join(self.key.split()[:2])

    @property
    def accounts(self) -> list[str]:
        return [account(host, login) for host, login in (("github", self.github), ("gitlab", self.gitlab)) if login]


def account(host: str, login: str) -> str:
    """What stands in an answer in the place of a key, where the answer is a review on a code host."""
    return f"{host}:{login.lower()}"


class Seat(Shape, frozen=True):
    provider: Provider | None = None
    model: str = ""
    base_url: str = ""
    api_key_env: str = ""
    command: tuple[str, ...] = ()
    env: tuple[str, ...] = ()
    timeout: Annotated[int, Meta(ge=1, le=86_400)] = 1200
    max_tokens: Annotated[int, Meta(ge=1)] = 32_000
    # For `mcp`: the tool that the seat is routed to, on the server that `command` starts or at `base_url`.
    tool: str = ""
    # A file of standing instructions, which only an owner can change.
    charter: str = ""
    prompt_chars: Annotated[int, Meta(ge=8_000)] = limits.PROMPT_CHARS


USUAL_SEATS = {
    "claude": Seat("anthropic", "claude-opus-5-6"),
    "codex": Seat("openai", "gpt-6.3-astra"),
    "grok": Seat("xai", "grok-4.7"),
    "gemini": Seat("gemini", "gemini-4-argon"),
    "agy": Seat("rules"),
}


class CouncilSettings(Shape, frozen=True):
    required: Annotated[tuple[str, ...], Meta(min_length=1)] = ("agy",)
    advisory: tuple[str, ...] = ()


class Build(Shape, frozen=True):
    attempts: Annotated[int, Meta(ge=1, le=100)] = 3
    # Whether the project's own formatter, linter and type checker are run on what is built.
    linters: bool = True


class Paths(Shape, frozen=True):
    protected: tuple[str, ...] = ()
    require_proof: tuple[str, ...] = ()
    # Test files that no suite is meant to run.
    excluded_tests: tuple[str, ...] = ()


class ProofSettings(Shape, frozen=True):
    # The time allowed for alterations. The default is as long as the suites took, and at least ten seconds.
    seconds: Annotated[float, Meta(ge=0, le=86_400)] | None = None


class SandboxSettings(Shape, frozen=True):
    mount: tuple[str, ...] = ()
    memory_mb: Annotated[int, Meta(ge=64)] = 4096
    processes: Annotated[int, Meta(ge=8)] = 1024
    # The ports of this machine that a `setup` or a worker may reach.
    host_ports: tuple[Port, ...] = ()


class Risk(Shape, frozen=True):
    paths: dict[RiskClass, tuple[str, ...]] = field(default_factory=dict)
    teams: dict[str, RiskClass] = field(default_factory=dict)
    hold_minutes: dict[RiskClass, Minutes] = field(default_factory=dict)


class Grant(Shape, frozen=True):
    seat: str
    actions: tuple[Action, ...] = ("build",)
    paths: tuple[str, ...] = ("*",)
    until: Day = ""


class Quorum(Shape, frozen=True):
    """From the class `risk` up: the distinct providers that approve a plan, and the people that approve a request."""

    risk: RiskClass = RISK_CLASSES[0]
    providers: Annotated[int, Meta(ge=0)] = 0
    people: Annotated[int, Meta(ge=1)] = 1


class Price(Shape, frozen=True):
    """Dollars for a million tokens, and for each call."""

    input: Dollars = 0
    output: Dollars = 0
    call: Dollars = 0


class Budget(Shape, frozen=True):
    """Caps in dollars. The day and the month count all of a user's repositories."""

    run: Dollars = 20
    day: Dollars | None = None
    month: Dollars | None = None
    # By the name of a seat or of a model.
    prices: dict[str, Price] = field(default_factory=dict)


class Merge(Shape, frozen=True):
    person_from: RiskClass | None = None


class Policy(Shape, frozen=True):
    """The shape of `telos.toml`."""

    version: Literal[1]
    signers: dict[str, Signer]
    council: CouncilSettings = CouncilSettings()
    seats: dict[Name, Seat] = field(default_factory=dict)
    teams: dict[str, str] = field(default_factory=dict)
    suites: tuple[Suite, ...] = ()
    build: Build = Build()
    paths: Paths = Paths()
    proof: ProofSettings = ProofSettings()
    sandbox: SandboxSettings = SandboxSettings()
    risk: Risk = field(default_factory=Risk)
    grants: tuple[Grant, ...] = ()
    quorum: tuple[Quorum, ...] = ()
    budget: Budget = field(default_factory=Budget)
    merge: Merge = Merge()
    # While this gives a reason, nothing is built, called or passed.
    halt: str = ""

    def seat(self, name: str) -> Seat | None:
        """A seat's settings. One of the usual five keeps the provider and model that its table leaves out."""
        own, usual = self.seats.get(name), USUAL_SEATS.get(name)
        if own and usual and own.provider in (None, usual.provider):
            return msgspec.structs.replace(own, provider=usual.provider, model=own.model or usual.model)
        return own or usual

    def is_model(self, name: str) -> bool:
        """Whether the seat answers prompts."""
        seat = self.seat(name)
        return seat is not None and seat.provider not in ("rules", "agent")

    def keys(self, *roles: Role) -> dict[str, str]:
        """The signers' names by their keys."""
        return {signer.identity: name for name, signer in self.signers.items() if signer.role in roles and signer.key}

    def accounts(self, *roles: Role) -> dict[str, str]:
        """The signers' names by their accounts on code hosts."""
        able = ((name, signer) for name, signer in self.signers.items() if signer.role in roles)
        return {each: name for name, signer in able for each in signer.accounts}

    def trusts(self, *keys: str, roles: tuple[Role, ...] = ("controller",)) -> bool:
        """Whether every one of the keys belongs to a signer with one of the roles."""
        return set(keys) <= self.keys(*roles).keys()

    def as_of(self, at: float) -> "Policy":
        """The policy without the keys that are past their last day at that time."""
        current = {name: signer for name, signer in self.signers.items() if is_current(signer.until, at)}
        return msgspec.structs.replace(self, signers=current)

    @property
    def reviewers(self) -> tuple[str, ...]:
        return (*self.council.required, *self.council.advisory)


def read_policy(data: bytes, *, checks_days: bool = True) -> Policy:
    """A replay leaves the days unchecked, because a stored run's policy can no longer be mended."""
    # This turns TOML's dates into text.
    value = msgspec.to_builtins(parse(data, toml=True, limit=limits.POLICY_BYTES))
    try:
        policy = msgspec.convert(value, Policy)
    except msgspec.ValidationError:
        # jsonschema is slow to import, so it is called only to list the faults.
        policy = checked(value, Policy)
    problems = list(_problems(policy))
    if checks_days:
        problems += _day_problems(policy)
    if problems:
        raise Malformed(*problems)
    return policy


def _day_problems(policy: Policy) -> Iterator[str]:
    days = {f"signers.{name}": signer.until for name, signer in policy.signers.items()}
    days |= {f"grants[{index}]": grant.until for index, grant in enumerate(policy.grants)}
    for place, day in days.items():
        if not day:
            continue
        try:
            date.fromisoformat(day)
        except ValueError:
            yield f"{place}.until: {day!r} is no day of the calendar"


def _problems(policy: Policy) -> Iterator[str]:
    for name, signer in policy.signers.items():
        yield from (f"signers.{name}: {problem}" for problem in _signer_problems(signer))
    for name in (*policy.reviewers, *policy.teams.values()):
        seat = policy.seat(name)
        if seat is None:
            yield f"the seat {name!r} is not one of {', '.join(USUAL_SEATS)} and has no [seats.{name}] table"
        elif seat.provider == "agent" and name in policy.reviewers:
            yield f"the seat {name!r} is an agent: it builds, so it cannot sit on the council"
    if len(set(policy.reviewers)) < len(policy.reviewers):
        yield "council: a seat is listed twice"
    for name in policy.seats:
        yield from (f"seats.{name}: {problem}" for problem in _seat_problems(policy.seat(name) or Seat()))
    yield from suite_problems(policy.suites)
    for patterns in (
        policy.paths.protected,
        policy.paths.require_proof,
        policy.paths.excluded_tests,
        *policy.risk.paths.values(),
        *(g.paths for g in policy.grants),
    ):
        yield from pattern_problems(patterns)


def _signer_problems(signer: Signer) -> Iterator[str]:
    is_controller = signer.role == "controller"
    if signer.role is None:
        yield "it needs a `role`"
    elif not signer.key and not signer.accounts:
        yield "it needs a `key`, or a login under `github` or `gitlab`"
    elif is_controller != signer.key.startswith("ed25519:") or (is_controller and signer.accounts):
        yield "a controller has an `ed25519:` key, and a person an SSH public key or a login"


def _seat_problems(seat: Seat) -> Iterator[str]:
    if seat.provider is None:
        yield "it needs a `provider`"
    elif seat.provider in ("command", "agent"):
        if not seat.command:
            yield "it needs a `command`"
    elif seat.provider == "mcp":
        if not seat.tool or bool(seat.command) == bool(seat.base_url):
            yield "it needs a `tool`, and either a `command` or a `base_url`"
    elif seat.provider != "rules" and not seat.model:
        yield "it needs a `model`"
    if seat.provider == "openai-compatible" and not seat.base_url:
        yield "it needs a `base_url`"
    if any(name.startswith("TELOS_") for name in (*seat.env, seat.api_key_env)):
        yield "telos's own variables are never handed to a seat"
