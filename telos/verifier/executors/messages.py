"""All that passes between the controller and a Dask worker. It is plain data, checked on arrival."""

from functools import cache
from importlib.metadata import version
from pathlib import Path

from telos.gate.codes import Code
from telos.gate.policy import SandboxSettings
from telos.gate.testing.outcomes import Report
from telos.languages.protocol import Job
from telos.merkle_dag.hashing import Shape, digest


class Hello(Shape, frozen=True, tag=True):
    """Asks which trees the worker holds of the repository at `root`."""

    root: str
    edition: str


class Pack(Shape, frozen=True, tag=True):
    """Some of a tree's git objects. With the last pack, the worker must have them all."""

    root: str
    tree: str
    data: bytes
    is_last: bool


class Order(Shape, frozen=True, tag=True):
    """`mounted` is what the controller's sandboxes would be shown: absolute paths, and git-ignored ones from `root`."""

    command: str
    root: str
    job: Job
    tree: str
    trusted: str
    settings: SandboxSettings
    mounted: tuple[str, ...]


class Stop(Shape, frozen=True, tag=True):
    """Ends the orders of one command."""

    command: str


Message = Hello | Pack | Order | Stop


class WorkerReply(Shape, frozen=True):
    """`error` is a code, a cause and a remedy. If it `blocks`, the change is at fault and not the worker."""

    trees: tuple[str, ...] = ()
    report: Report | None = None
    error: tuple[Code, str, str] | None = None
    blocks: bool = False


@cache
def edition() -> str:
    """Differs between two installations that could report the same tests differently."""
    runners = Path(__file__).parents[2] / "languages"
    sources = [path.read_bytes() for path in sorted(runners.rglob("*")) if path.suffix.endswith(("py", "js"))]
    return digest("cache", [version("telos-gate"), sources])
