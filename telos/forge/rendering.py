"""Renders a pattern with a spec: the plan, with its frozen tests, and the starter's files."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

from jinja2 import FileSystemLoader, StrictUndefined, TemplateError
from jinja2.sandbox import SandboxedEnvironment
from msgspec import field

from telos.controller.build.starters import Starter
from telos.merkle_dag import limits
from telos.merkle_dag.documents import Malformed, checked, parse
from telos.merkle_dag.hashing import Shape
from telos.merkle_dag.paths import covers
from telos.merkle_dag.plan import Name, Suite, Task

from .catalogue import Pattern, files_under
from .specs import Spec

DESIGN = Path(__file__).parent / "design"
TEMPLATE = ".j2"


class Workstream(Shape, frozen=True):
    """A task, with its paths from the product's folder. `finish` is a shell line that completes the starter's work."""

    id: Name
    requirements: str
    writes: tuple[str, ...]
    tests: tuple[str, ...]
    held_out: tuple[str, ...] = ()
    reads: tuple[str, ...] = ()
    needs: tuple[str, ...] = ()
    team: str = ""
    finish: str = ""


class Layout(Shape, frozen=True):
    """What `workstreams.toml.j2` renders to. Whatever is `derived` from the spec is frozen with it."""

    goal: str
    suite: Suite
    workstreams: tuple[Workstream, ...]
    derived: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Rendered:
    layout: Layout
    tasks: list[Task]
    frozen: dict[str, bytes]
    starters: dict[str, Starter]


def render(pattern: Pattern, spec: Spec, into: str, project: list[str]) -> Rendered:
    """`project` lists the files that the repository has already."""

    def refuse(name: str, why: str) -> NoReturn:
        raise spec.invalid(f"{name}: {why}")

    def text_of(place: str) -> str:
        return spec.files[place].decode("utf-8-sig", errors="replace").replace("\r\n", "\n")

    templates = SandboxedEnvironment(
        loader=FileSystemLoader([pattern.folder, DESIGN], encoding="utf-8-sig"),
        undefined=StrictUndefined,
        keep_trailing_newline=True,
        trim_blocks=True,
        lstrip_blocks=True,
        extensions=["jinja2.ext.do"],
    )
    # A JSON string with no escaped surrogates is also a TOML and a Python string.
    templates.filters["quoted"] = lambda value: json.dumps(value, ensure_ascii=False)
    context = {
        "spec": spec.values,
        "into": into,
        "project": project,
        "data": list(spec.files),
        "text_of": text_of,
        "refuse": refuse,
    }

    def rendered(name: str) -> str:
        with pattern.faults(name):
            try:
                return templates.get_template(name).render(context)
            except TemplateError as error:
                raise Malformed(str(error)) from None

    def layout_of(name: str, shape: type[Any]) -> Any:
        with pattern.faults(name):
            return checked(parse(rendered(name).encode(), toml=True, limit=limits.PLAN_BYTES), shape)

    layout: Layout = layout_of("workstreams.toml" + TEMPLATE, Layout)
    context |= {
        "derived": layout.derived,
        "workstreams": layout.workstreams,
        "writer": (DESIGN / "writer.py").read_text(),
    }
    streams = [*layout.workstreams, layout_of("workstream.toml" + TEMPLATE, Workstream)]
    frozen = {name: path.read_bytes() for name, path in files_under(pattern.folder / "tests").items()} | spec.files
    frozen["check_design.py"] = (DESIGN / "check_design.py").read_bytes()
    frozen["spec.json"] = _json(spec.values | {"derived": layout.derived})
    frozen["workstreams.json"] = _json({stream.id: stream.writes for stream in layout.workstreams})
    files = {}
    for name in files_under(pattern.folder / "starter"):
        if name.endswith(TEMPLATE):
            files[name.removesuffix(TEMPLATE)] = rendered(f"starter/{name}")
        else:
            files[name] = pattern.text(f"starter/{name}")
    return Rendered(
        layout,
        [_task(stream, into) for stream in streams],
        {f"{into}/tests/{name}": data for name, data in frozen.items()},
        {stream.id: _starter(stream, into, files) for stream in streams},
    )


def _json(value: object) -> bytes:
    return json.dumps(value, indent=1, ensure_ascii=False).encode() + b"\n"


def _task(stream: Workstream, into: str) -> Task:
    writes, tests, held_out, reads = (
        tuple(f"{into}/{path}" for path in paths)
        for paths in (stream.writes, stream.tests, stream.held_out, (*stream.reads, "tests/spec.json"))
    )
    requirements = f"The product is in {into}/, and paths below are from there.\n{stream.requirements.strip()}"
    return Task(stream.id, requirements, writes, tests, held_out, reads, stream.needs, stream.team)


def _starter(stream: Workstream, into: str, files: dict[str, str]) -> Starter:
    own = {f"{into}/{name}": text for name, text in files.items() if covers(stream.writes, name)}
    if not stream.finish:
        return Starter(own, ())
    return Starter(own, ("/bin/sh", "-ec", f'cd "$0"\n{stream.finish}', into))
