"""A Python dependency comes from where the project says. Both indexes here are the test's own, and pip is the real one."""

import os
import subprocess
import sys
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pip
import pytest
from project import FILES, SUITE, Project
from test_detect import TEST, suites

from telos.languages.needs import NEEDS

# Builds a package from the wheel beside it, so that no build tool has to be installed.
BACKEND = """
import glob, shutil
def build_wheel(folder, *more, **options):
    [name] = glob.glob("*.whl")
    shutil.copy(name, folder)
    return name
build_editable = build_wheel
"""
BUILD = "[build-system]\nrequires = []\nbuild-backend = 'backend'\nbackend-path = ['.']\n"


def wheel(folder, name, version, origin, needs=""):
    """Its one module says where it came from."""
    folder.mkdir(parents=True, exist_ok=True)
    info = f"{name}-{version}.dist-info"
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as archive:
        archive.writestr(f"{name}.py", origin)
        archive.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{needs}")
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr(f"{info}/RECORD", "")


def buildable(folder, name, origin, needs=""):
    wheel(folder, name, "1", origin, needs)
    (folder / "backend.py").write_text(BACKEND)
    (folder / "pyproject.toml").write_text(f"{BUILD}[project]\nname = '{name}'\nversion = '1'\n")


@pytest.fixture
def server(tmp_path):
    """The public index has an impostor of each private package, at a higher version."""
    served, asked = tmp_path / "served", []
    for name in ("pytest", "plain", "bygit", "byurl", "bypath", "byindex"):
        wheel(served / "public" / name, name, "9", "public")
    wheel(served / "private/byindex", "byindex", "1", "private")
    wheel(served, "byurl", "1", "url")

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *words):
            asked.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=served)) as server:
        server.url, server.asked = f"http://127.0.0.1:{server.server_port}", asked
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def install(tmp_path, server):
    """Runs the line that was detected before the project named any source, and tells where each package came from."""
    root, repository = tmp_path / "app", tmp_path / "bygit"
    buildable(root / "libs/bypath", "bypath", "path")
    buildable(repository, "bygit", "git")
    commit = "git init -q && git add . && git -c user.name=a -c user.email=a@example.org commit -qm a && git tag v1"
    subprocess.run(commit, shell=True, cwd=repository, check=True)
    # Linking this environment's pip in takes far less time than installing one.
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", root / ".venv"], check=True)
    [packages] = root.glob(".venv/lib/*/site-packages")
    (packages / "pip").symlink_to(Path(pip.__file__).parent)
    (root / ".venv/bin/pip").write_text(
        f"#!{root}/.venv/bin/python\nimport runpy\nrunpy.run_module('pip', run_name='__main__')"
    )
    (root / ".venv/bin/pip").chmod(0o755)

    def install(file, before, text):
        [suite] = suites({file: before} | TEST)
        places = {"URL": server.url, "GIT": repository.as_uri(), "WHEEL": f"{server.url}/byurl-1-py3-none-any.whl"}
        for word, place in places.items():
            text = text.replace(word, place)
        (root / file).write_text(text)
        env = {
            "PATH": os.defpath,
            "TELOS_PIP": str(NEEDS.probes["python"] / "telos_pip.py"),
            "PIP_CONFIG_FILE": os.devnull,
        }
        env |= {"PIP_INDEX_URL": f"{server.url}/public", "PIP_NO_CACHE_DIR": "1", "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
        line = suite.setup.removeprefix("python3 -m venv .venv && ")
        install.output = subprocess.run(["sh", "-ec", line], cwd=root, env=env, capture_output=True, text=True).stderr
        return {path.stem: path.read_text() for path in packages.glob("*.py") if path.stem != "pytest"}

    install.root = root
    return install


POETRY = "[tool.poetry]\npackage-mode = false\n[tool.poetry.dependencies]\nplain = '*'\n"
UV = "[project]\nname = 'app'\nversion = '1'\ndependencies = ['plain', 'bygit', 'byurl', 'bypath', 'byindex']\n"
EVERY_KIND = {
    "poetry": (
        "pyproject.toml",
        POETRY,
        POETRY + "ByGit = {git = 'GIT', tag = 'v1'}\nbyurl = {url = 'WHEEL'}\nbypath = {path = 'libs/bypath'}\n"
        "byindex = [{version = '*', source = 'own'}]\n"
        "[[tool.poetry.source]]\nname = 'own'\nurl = 'URL/private'\npriority = 'explicit'",
    ),
    "pipenv": (
        "Pipfile",
        "[packages]",
        "[[source]]\nname = 'pypi'\nurl = 'URL/public'\n[[source]]\nname = 'own'\nurl = 'URL/private'\n[packages]\n"
        "plain = '*'\nbygit = {git = 'GIT', ref = 'v1'}\nbyurl = {file = 'WHEEL'}\nbypath = {path = 'libs/bypath'}\n"
        "byindex = {version = '*', index = 'own'}",
    ),
    "uv": (
        "pyproject.toml",
        UV + "[tool.uv]\npackage = false",
        UV + "[tool.uv.workspace]\nmembers = ['libs/*']\n[tool.uv.sources]\nbygit = {git = 'GIT', rev = 'v1'}\n"
        "byurl = {url = 'WHEEL'}\nbypath = {workspace = true}\nbyindex = {index = 'own'}\n"
        "[[tool.uv.index]]\nname = 'own'\nurl = 'URL/private'\nexplicit = true",
    ),
}


@pytest.mark.parametrize("tool", ["poetry", *(pytest.param(t, marks=pytest.mark.slow) for t in ("pipenv", "uv"))])
def test_each_package_comes_from_its_own_source(install, server, tool):
    origins = install(*EVERY_KIND[tool])
    expected = {"plain": "public", "bygit": "git", "byurl": "url", "bypath": "path", "byindex": "private"}
    assert origins == expected, install.output
    assert not [path for path in server.asked if path.startswith("/public/by")]


@pytest.mark.parametrize(
    "settings",
    [
        "[[tool.uv.index]]\nurl = 'URL/private'",
        pytest.param("[[tool.pdm.source]]\nname = 'own'\nurl = 'URL/private'\ninclude_packages = ['by*']", marks=pytest.mark.slow),
        pytest.param("[[tool.poetry.source]]\nname = 'own'\nurl = 'URL/private'\n[[tool.poetry.source]]\nname = 'PyPI'", marks=pytest.mark.slow),
    ],
    ids=["uv", "pdm", "poetry"],
)  # fmt: skip
def test_the_projects_own_install_and_its_build_ask_the_private_index_first(install, server, settings):
    buildable(install.root, "app", "own", "Requires-Dist: byindex\nRequires-Dist: plain\n")
    before = (install.root / "pyproject.toml").read_text()
    origins = install("pyproject.toml", before, before.replace("[]", "['byindex']") + settings)
    assert origins == {"app": "own", "byindex": "private", "plain": "public"}, install.output
    assert not [path for path in server.asked if path.startswith("/public/by")]


@pytest.mark.slow
@pytest.mark.parametrize(
    "entry", ["bygit = {git = 'GIT', tag = 'absent'}", "byindex = {version = '*', source = 'undefined'}"]
)
def test_a_source_that_fails_is_not_replaced_by_the_public_index(install, server, entry):
    assert install("pyproject.toml", POETRY, POETRY + entry) == {}
    assert "telos cannot get the package by" in install.output
    assert not [path for path in server.asked if path.startswith("/public/by")]


@pytest.mark.slow
def test_a_source_that_the_change_adds_and_that_fails_is_unknown(tmp_path, server):
    [detected] = suites({"pyproject.toml": POETRY} | TEST)
    files = FILES | {"pyproject.toml": POETRY, ".gitignore": ".venv\n"}
    project = Project.create(tmp_path, files, suites=[SUITE | {"setup": detected.setup}])
    env = {"PIP_INDEX_URL": f"{server.url}/public"}
    project.branch({"pyproject.toml": POETRY + f"byurl = {{url = '{server.url}/byurl-1-py3-none-any.whl'}}"})
    assert "TESTS_UNAVAILABLE" not in project.telos("check", env=env).codes
    project.commit({"pyproject.toml": POETRY + f"byurl = {{url = '{server.url}/byurl-2-py3-none-any.whl'}}"})
    assert "cannot get the package byurl" in project.telos("check", env=env).unknown("TESTS_UNAVAILABLE").stdout
    assert not [path for path in server.asked if path.startswith("/public/by")]
