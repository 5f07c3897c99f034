"""What is kept between commands, and that nothing which a change wrote is."""

import os
import time

from project import CALC, SUITE, Project

from telos.workspace.git.objects import Objects
from telos.workspace.git.repository import Git
from telos.workspace.sandbox import setups

HONEST = {"calc.py": CALC.replace("a + b", "b + a")}


def is_reused(result):
    return any("reused" in note for note in result["notes"])


def test_a_local_check_reuses_results_until_an_input_changes(project):
    mounted = project.folder / "mounted"
    mounted.mkdir()
    project.set_policy(sandbox={"mount": [str(mounted)]})
    project.branch(HONEST)
    first, second = (project.telos("check").ready() for _ in range(2))
    assert not is_reused(first) and is_reused(second) and first["lines"] == second["lines"]
    assert not is_reused(project.telos("check", env={"CI": "true"}))
    assert not is_reused(project.telos("check", "--fresh"))
    (mounted / "data").touch()
    assert not is_reused(project.telos("certify").ready())
    assert not is_reused(project.verify().ready())
    project.commit({"calc.py": CALC.replace("+", "-")})
    assert not is_reused(project.telos("check").blocked("REGRESSION"))


def test_only_the_base_adds_to_the_downloads_and_the_bytecode(tmp_path):
    planting = "import os\nos.system('touch ~/.cache/telos-bytecode/planted')\n"
    setup = "mkdir -p ~/.cache/uv && cat requirements.txt >> ~/.cache/uv/log && cp ~/.cache/uv/log seen"
    project = Project.create(tmp_path, suites=[SUITE | {"setup": setup}])
    project.commit({"requirements.txt": "base\n"})
    project.branch(HONEST)
    project.telos("check").ready()
    sees_both = "def test_it():\n    assert open('seen').read() == 'base\\nchange\\n'\n"
    project.commit({"calc.py": planting + CALC, "requirements.txt": "change\n", "tests/test_seen.py": sees_both})
    project.telos("check").ready()
    kept = {path.name: path for path in project.home.glob("cache/kept/*/files/*")}
    assert kept["log"].read_text() == "base\n" and "planted" not in kept and len(kept) > 1


def test_a_setup_depends_on_a_file_whose_access_time_it_has_set_back(tmp_path):
    copy, home, result = (tmp_path / name for name in ("copy", "home", "result"))
    for folder in (copy / ".git", home, result):
        folder.mkdir(parents=True)
    objects = Objects(Git.create(tmp_path))
    tree = objects.edited(None, dict.fromkeys(("build.py", "notes"), objects.write(b"")))
    for name in ("build.py", "notes", ".git/HEAD"):
        (copy / name).write_text("text")
    watch = setups.watch_reads(objects, tree, copy)
    # The file system's clock must tick, as it does while a sandbox starts.
    time.sleep(0.02)
    (copy / "build.py").read_text()
    os.utime(copy / "build.py", (0, 0))
    read = setups.collect(objects, tree, copy, home, result, watch).read
    assert "*" in read or ("build.py" in read and "notes" not in read)


def test_the_cache_is_kept_below_its_size_by_dropping_the_oldest(project):
    project.set_policy(
        suites=[{"runner": "command", "command": ["true"], "setup": "head -c 3000000 /dev/urandom >made"}]
    )
    for version in "12":
        project.commit({"requirements.txt": version})
        project.commit({"notes": version})
        project.telos("check", "--base", "HEAD~1", env={"TELOS_CACHE_MB": "4"}).ready()
    (record,) = project.home.glob("cache/setups/*/*/installed.json")
    assert record.parent.name == project.git("rev-parse", "HEAD~1^{tree}")
