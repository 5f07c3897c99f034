"""`telos check` on a repository that has no policy, and what a person sees while it runs."""

import pytest
from project import CALC, FILES, SUITE, Project

BROKEN = {"calc.py": CALC.replace("+", "-")}
DJANGO = {
    "requirements.txt": "django==5.2.*\n",
    "manage.py": "import os, sys\nfrom django.core.management import execute_from_command_line\n"
    "os.environ['DJANGO_SETTINGS_MODULE'] = 'settings'\nexecute_from_command_line(sys.argv)\n",
    "settings.py": "INSTALLED_APPS = ['shop']\nDATABASES = {'default': {'ENGINE': 'django.db.backends.sqlite3'}}\n",
    "shop/__init__.py": "",
    "shop/models.py": "from django.db import models\n\n\nclass Item(models.Model):\n    price = models.IntegerField()\n\n"
    "    def gross(self):\n        return self.price * 2\n",
    "shop/tests.py": "from django.test import TestCase\nfrom shop.models import Item\n\n\nclass T(TestCase):\n"
    "    def test_gross(self):\n        self.assertEqual(Item.objects.create(price=4).gross(), 8)\n",
}


def without_policy(tmp_path, files):
    project = Project.create(tmp_path, files)
    project.commit({"telos.toml": None})
    return project


@pytest.mark.slow
def test_djangos_own_runner_names_the_test_that_breaks_and_pins_the_code(tmp_path):
    project = without_policy(tmp_path, DJANGO)
    project.branch({"shop/models.py": DJANGO["shop/models.py"].replace("* 2", "* 3")})
    assert project.telos("check").blocked("REGRESSION")["findings"][0]["test"] == "shop/tests.py::T::test_gross"
    project.commit({"shop/models.py": DJANGO["shop/models.py"].replace("self.price * 2", "2 * self.price")})
    assert project.telos("check").ready()["lines"]["pinned"] == 1


def test_with_no_tests_found_it_shows_lines_to_try_and_takes_a_suite_on_its_command_line(tmp_path):
    project = without_policy(tmp_path, {"calc.py": CALC, "probe": "import calc\nassert calc.add(2, 3) == 5\n"})
    project.branch(BROKEN)
    assert "| [[suites]]\n" in project.plain("check").stdout
    project.telos("check", "--suite", "test -e made && python3 probe", "--setup", "touch made").blocked("REGRESSION")
    assert "no-such: not found" in project.telos("check", "--suite", "no-such").unknown("TESTS_UNAVAILABLE").stdout


def test_a_long_suite_is_stopped_once_a_nearby_test_is_sure_to_be_broken(tmp_path):
    project = Project.create(
        tmp_path, FILES | {"tests/test_a.py": "def test_long():\n    __import__('time').sleep(200)\n"}
    )
    project.branch(BROKEN)
    result = project.telos("check").blocked("REGRESSION")
    assert result["findings"][0]["test"] == "tests/test_calc.py::test_add" and "were stopped" in result["notes"][0]


@pytest.mark.slow
def test_a_test_that_hangs_is_named_with_its_stack(tmp_path):
    project = Project.create(tmp_path, suites=[SUITE | {"timeout": 14}])
    project.branch({"calc.py": CALC.replace("    return", "    __import__('time').sleep(200)\n    return")})
    result = project.telos("check").blocked()
    for text in (result.stderr, result["findings"][0]["output"]):
        assert "in tests/test_calc.py::test_add" in text and '"calc.py", line 2 in add' in text
