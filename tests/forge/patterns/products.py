"""What must hold for each of the AI patterns. A pattern's test class supplies the particulars."""

import re
import subprocess
import sys
from pathlib import Path
from types import MappingProxyType

import pytest
from forging import breaker, empty_project, forge
from project import writes

import telos
from telos.forge.catalogue import load


def pytest_generate_tests(metafunc):
    for argument, table in (("check", "breaks"), ("field", "bad_specs")):
        if argument in metafunc.fixturenames:
            metafunc.parametrize(argument, getattr(metafunc.cls, table))


def run(product, *arguments, given=""):
    return subprocess.run(
        [sys.executable, *map(str, arguments)], cwd=product, input=given, capture_output=True, text=True, timeout=120
    )


class PatternTests:
    name: str
    # A spec unlike the example, and the files that it names.
    other: str
    other_files = MappingProxyType({})
    # Plausible work that does nothing real, by path in the product.
    stubs: dict
    # For each check: a file of the product, text in it, and what breaks it in just that way.
    breaks: dict
    # For each field: text in the example, and what makes that field wrong.
    bad_specs: dict

    @pytest.fixture(scope="class")
    @classmethod
    def project(cls, tmp_path_factory):
        return empty_project(tmp_path_factory.mktemp(cls.name))

    @pytest.fixture(scope="class")
    @classmethod
    def example(cls, project):
        return forge(project, cls.name, load(cls.name).example).ready()

    @pytest.fixture(scope="class")
    @classmethod
    def failing(cls, project, example):
        with pytest.MonkeyPatch.context() as patch, breaker(project, example, patch) as failing:
            yield failing

    @pytest.fixture
    def products(self, project, example):
        """The folders of the example's product and of the other spec's."""
        for path, text in self.other_files.items():
            (project.folder / path).parent.mkdir(parents=True, exist_ok=True)
            (project.folder / path).write_text(text)
        results = example, forge(project, self.name, self.other).ready()
        return [project.clone(r["branch"], name=r["run"]).root / r["folder"] for r in results]

    def checks(self):
        files = (load(self.name).folder / "tests").glob("check_*.py")
        return {name: path.name for path in files for name in re.findall(r"(?m)^def (test_\w+)", path.read_text())}

    def test_a_worker_that_writes_nothing_is_blocked(self, project):
        forge(project, self.name, load(self.name).example, "--into", "idle", "--worker", "true").blocked("TEST_FAILED")

    def test_plausible_stubs_are_blocked(self, project):
        worker = writes({f"stubs/{path}": text for path, text in self.stubs.items()})
        result = forge(project, self.name, load(self.name).example, "--into", "stubs", "--worker", worker)
        assert "settled" not in {task["state"] for task in result.blocked("TEST_FAILED")["tasks"]}

    def test_every_check_has_a_break(self):
        assert self.breaks.keys() == self.checks().keys()

    def test_the_check_fails_on_its_break(self, failing, check):
        path, old, new = self.breaks[check]
        failed = failing({path: (old, new)}, f"{self.checks()[check]}::{check}")
        assert {name.partition("[")[0] for name in failed} == {check}

    def test_a_bad_spec_names_its_field(self, project, field):
        result = forge(project, self.name, load(self.name).example.replace(*self.bad_specs[field], 1))
        assert (result.status, result.codes) == (2, {"SPEC_INVALID"})
        assert field in result["findings"][0]["message"]

    def test_the_recorded_run_replays(self, tmp_path):
        verdict = telos.replay(Path(__file__).parents[3] / "runs" / f"forge-{self.name}", where=tmp_path)
        assert (verdict.merge_status, verdict.findings) == (None, ()), verdict
        assert verdict.notes[-1].endswith("the recorded outcome is ready"), verdict.notes
