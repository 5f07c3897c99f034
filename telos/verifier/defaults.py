"""The policy that fits a repository: what `init` writes, and what `check` uses where there is none."""

import re
from pathlib import Path

from msgspec.structs import replace

from telos.gate.codes import Code
from telos.gate.errors import Invalid
from telos.gate.policy import Policy, Risk, RiskClass, SandboxSettings
from telos.languages import detect
from telos.languages.shell_lines import lines_of
from telos.merkle_dag.paths import matcher
from telos.workspace.git.objects import Files
from telos.workspace.git.repository import names

# The patterns of each class. Only those that match a file of the repository are written.
_RISKY: dict[RiskClass, tuple[str, ...]] = {
    "data": ("migrations/", "*.sql", "*.prisma"),
    "authentication": ("auth/", "auth.*", "*authenticat*", "*login*", "*oauth*"),
    "authorization": ("*permission*", "*authoriz*", "*rbac*"),
    "secrets": ("*secret*", "*credential*", ".env*"),
    "infrastructure": ("*.tf", "Dockerfile*", "*compose.y*ml", "k8s/", "helm/"),
    "deployment": ("deploy*", ".github/workflows/", ".gitlab-ci.yml"),
    "payments": ("*billing*", "*payment*", "*invoice*"),
    "privacy": ("*privacy*", "*gdpr*", "*consent*"),
    "governance": ("CODEOWNERS",),
}
_DOCUMENTS = ("*.md", "*.rst", "/docs/")
_SOURCE = re.compile(r"\.(py|[cm]?[jt]sx?|go|rs|java|kt|rb|cs|php|swift|c|cc|cpp)$")


def default_policy(files: Files, root: Path) -> Policy:
    """It has no signers, and only `agy` on its council."""
    suites = tuple(detect.suites(files, root))
    if all(suite.setup for suite in suites):
        return Policy(1, {}, suites=suites)
    return Policy(1, {}, suites=suites, sandbox=SandboxSettings(_generated(files)))


def with_own_suite(policy: Policy, files: Files, root: Path, command: str | None, setup: str | None) -> Policy:
    """The policy with a suite that runs this shell line, or with this `setup` for its suites."""
    suites = list(policy.suites) or detect.suites(files, root)
    if command is not None:
        if not any(lines_of(command, {})):
            raise Invalid(
                Code.USAGE, "--suite", ["it is empty, or has a quote that is not closed"], "give a shell line"
            )
        suites = [detect.suite_for(command, files, root)]
    if setup is not None:
        suites = [replace(suite, setup=setup) for suite in suites]
    return replace(policy, suites=tuple(suites))


def _generated(files: Files) -> tuple[str, ...]:
    """Git-ignored files that an install wrote into the tree, and that the code cannot be imported without."""
    ignored = names(
        files.objects.git.run("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    )
    return tuple(path.removesuffix("/") for path in ignored if re.search(r"(/_?_?version_?_?\.py|\.egg-info/)$", path))


def risk_rules(paths: list[str]) -> Risk:
    sources = [path for path in paths if _SOURCE.search(path) and not path.startswith(("docs/", "."))]
    places = set(map(_place_of, sources))
    rules: dict[RiskClass, tuple[str, ...]] = {"documentation-only": _DOCUMENTS, "application": tuple(sorted(places))}
    names_only = sorted(
        {part + "/" * (n < path.count("/")) for path in paths for n, part in enumerate(path.split("/"))}
    )
    sample = [*names_only, *(path for path in paths if path.startswith("."))]
    for risk, patterns in _RISKY.items():
        rules[risk] = tuple(pattern for pattern in patterns if any(map(matcher((pattern,)), sample)))
    return Risk({risk: patterns for risk, patterns in rules.items() if patterns})


def _place_of(path: str) -> str:
    """A pattern for the file's top folder, or for its like at the root."""
    folder, slash, _ = path.partition("/")
    if slash:
        return f"/{folder}/"
    return f"/*.{path.rpartition('.')[2]}"
