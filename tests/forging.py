"""What the slow tests of the built-in patterns share. They run in `.ci/slow`."""

from contextlib import closing, contextmanager

from project import Project

from telos.gate.policy import Sandbox
from telos.gate.stored import read_plan
from telos.workspace.git import Git
from telos.workspace.lab import Lab
from telos.workspace.objects import Objects
from telos.workspace.runners.protocol import Job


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
        tree, lab = objects.without_evidence(whole), Lab(objects, scratch, Sandbox(), objects.tree_of("main"))

        def failing(edits, *checks):
            changes = {}
            for name, (old, new) in edits.items():
                path = f"{result['folder']}/{name}"
                text = objects.files(tree).text(path)
                assert old in text, f"{name} does not hold {old!r}"
                changes[path] = objects.write(text.replace(old, new).encode(), mode=objects.find(tree, path).mode)
            only = tuple(f"{result['folder']}/tests/{check}" for check in checks)
            report = lab.run(Job(suite, only), objects.edited(tree, changes))
            assert report.cases and not report.fault, report.output
            return {test.rpartition("::")[2] for test, case in report.cases.items() if case.outcome != "passed"}

        yield failing
