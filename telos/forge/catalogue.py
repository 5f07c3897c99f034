"""A pattern is a folder of data. `docs/forges.md` describes its files."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from telos.gate.codes import Code
from telos.gate.errors import Invalid
from telos.merkle_dag.documents import Malformed

_BUILT_IN = Path(__file__).parent / "patterns"


@dataclass(frozen=True)
class Pattern:
    folder: Path

    @property
    def is_built_in(self) -> bool:
        return self.folder.parent == _BUILT_IN

    def text(self, name: str) -> str:
        with self.faults(name):
            return (self.folder / name).read_text(encoding="utf-8-sig")

    @property
    def summary(self) -> str:
        return self.text("summary.txt").strip()

    @property
    def example(self) -> str:
        return self.text("example.toml")

    @contextmanager
    def faults(self, name: str) -> Iterator[None]:
        try:
            yield
        except (OSError, UnicodeError, Malformed) as error:
            raise Invalid(Code.PATTERN_INVALID, str(self.folder / name), [str(error)], "mend the pattern") from None


def built_in() -> list[str]:
    return sorted(path.parent.name for path in _BUILT_IN.glob("*/schema.json"))


def load(name: str) -> Pattern:
    if name in built_in():
        return Pattern(_BUILT_IN / name)
    if not Path(name, "schema.json").is_file():
        raise Invalid(
            Code.USAGE, repr(name), ["it is no pattern"], f"name one of {', '.join(built_in())}, or a pattern's folder"
        )
    return Pattern(Path(name).resolve())


def files_under(folder: Path) -> dict[str, Path]:
    found = (path for path in sorted(folder.rglob("*")) if path.is_file() and not path.is_symlink())
    named = {path.relative_to(folder).as_posix(): path for path in found}
    return {
        name: path for name, path in named.items() if not {"__pycache__", ".git", ".DS_Store"} & set(name.split("/"))
    }
