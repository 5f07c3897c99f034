"""What the slow tests of the built-in patterns share."""

from contextlib import closing, contextmanager

from project import Project

from telos.gate.ledger.stored import read_plan
from telos.gate.policy import SandboxSettings
from telos.languages.protocol import Job
from telos.verifier.harness import Harness
from telos.workspace.git.objects import Objects
from telos.workspace.git.repository import Git


def empty_project(folder):
    return Project.create(folder, {"README.md": "A new project\n"}, suites=[], build={"attempts": 1})


def forge(project, name, spec, *options):
    """`spec` is the spec's text. Files that it names go in `project.folder`."""
    (project.folder / "spec.toml").write_text(spec)
    return project.telos("forge", name, "--spec", project.folder / "spec.toml", *options)


@contextmanager
def breaker(project, result, monkeypatch):
    """Gives `failing(edits, *checks)`: the names of the checks that fail once a forged product is broken.

    `edits` maps a path in the product to the text to find there and what to put in its place.
    """
    monkeypatch.setenv("TELOS_HOME", str(project.home))
    scratch = project.folder / f"breaker-{result['run']}"
    scratch.mkdir()
    with closing(Objects(Git.discover(project.root).writing_to(scratch / "objects"))) as objects:
        whole = objects.tree_of(result["branch"])
        (suite,) = read_plan(objects.files(whole).data(f".telos/runs/{result['run']}/plan.json")).suites
        tree, harness = (
            objects.without_evidence(whole),
            Harness(objects, scratch, SandboxSettings(), objects.tree_of("main")),
        )

        def failing(edits, *checks):
            changes = {}
            for name, (old, new) in edits.items():
                path = f"{result['folder']}/{name}"
                text = objects.files(tree).text(path)
                assert old in text, f"{name} does not hold {old!r}"
                changes[path] = objects.write(text.replace(old, new).encode(), mode=objects.find(tree, path).mode)
            only = tuple(f"{result['folder']}/tests/{check}" for check in checks)
            report = harness.run(Job(suite, only), objects.edited(tree, changes))
            assert report.cases and not report.fault, report.output
            return {test.rpartition("::")[2] for test, case in report.cases.items() if case.outcome != "passed"}

        yield failing
