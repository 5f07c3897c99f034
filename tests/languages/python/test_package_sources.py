"""A Python dependency comes from where the project says. Both indexes here are the test's own, and uv is the real one."""

import base64
import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from project import FILES, Project
from test_detect import Files
from uv import find_uv_bin

from telos.languages.needs import NEEDS
from telos.languages.python.install import installer
from telos.languages.python.interpreter import interpreter_for
from telos.languages.python.private_indexes import private_indexes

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

LOGIN = "Basic " + base64.b64encode(b"ana:s3cret-word").decode()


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
    served, asked, logins = tmp_path / "served", [], []
    for name in ("pytest", "plain", "bygit", "byurl", "bypath", "byindex"):
        wheel(served / "public" / name, name, "9", "public")
    wheel(served / "public/plain", "plain", "1", "locked")
    wheel(served / "private/byindex", "byindex", "1", "private")
    wheel(served / "locked/simple/byindex", "byindex", "1", "private")
    wheel(served, "byurl", "1", "url")

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *words):
            asked.append(self.path)

        def send_head(self):
            if login := self.headers["Authorization"]:
                logins.append((self.headers["Host"], self.path))
            if self.path.startswith("/locked") and login != LOGIN:
                return self.send_error(401)
            return super().send_head()

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=served)) as server:
        server.url, server.asked = f"http://127.0.0.1:{server.server_port}", asked
        server.logins = logins
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def install(tmp_path, server):
    """Runs the script that is written for these files, and tells where each package came from."""
    root, repository = tmp_path / "app", tmp_path / "bygit"
    buildable(root / "libs/bypath", "bypath", "path")
    buildable(repository, "bygit", "git")
    commit = "git init -q && git add . && git -c user.name=a -c user.email=a@example.org commit -qm a && git tag v1"
    subprocess.run(commit, shell=True, cwd=repository, check=True)

    def install(texts):
        places = {"URL": server.url, "GIT": repository.as_uri(), "WHEEL": f"{server.url}/byurl-1-py3-none-any.whl"}
        for word, place in places.items():
            texts = {path: text.replace(word, place) for path, text in texts.items()}
        made = installer(Files(texts), "")
        for folder, files in ((root, texts), (tmp_path, {"script": made.script, **made.lists})):
            for path, text in files.items():
                (folder / path).write_text(text)
        search = os.pathsep.join([str(Path(find_uv_bin()).parent), os.defpath])
        env = {"PATH": search, "HOME": str(tmp_path / "home"), "PIP_INDEX_URL": f"{server.url}/public"}
        done = subprocess.run(["sh", tmp_path / "script"], cwd=root, env=env, capture_output=True, text=True)
        install.output, install.status = done.stderr, done.returncode
        modules = root.glob(".venv/lib/*/site-packages/[a-z]*.py")
        return {path.stem: path.read_text() for path in modules if path.stem != "pytest"}

    install.root = root
    return install


POETRY = "[tool.poetry]\npackage-mode = false\n[tool.poetry.dependencies]\nplain = '*'\n"
UV = "[project]\nname = 'app'\nversion = '1'\ndependencies = ['plain', 'bygit', 'byurl', 'bypath', 'byindex']\n"
EVERY_KIND = {
    "poetry": (
        "pyproject.toml",
        POETRY + "ByGit = {git = 'GIT', tag = 'v1'}\nbyurl = {url = 'WHEEL'}\nbypath = {path = 'libs/bypath'}\n"
        "byindex = [{version = '*', source = 'own'}]\n"
        "[[tool.poetry.source]]\nname = 'own'\nurl = 'URL/private'\npriority = 'explicit'",
    ),
    "pipenv": (
        "Pipfile",
        "[[source]]\nname = 'pypi'\nurl = 'URL/public'\n[[source]]\nname = 'own'\nurl = 'URL/private'\n[packages]\n"
        "plain = '*'\nbygit = {git = 'GIT', ref = 'v1'}\nbyurl = {file = 'WHEEL'}\nbypath = {path = 'libs/bypath'}\n"
        "byindex = {version = '*', index = 'own'}",
    ),
    "uv": (
        "pyproject.toml",
        UV + "[tool.uv.workspace]\nmembers = ['libs/*']\n[tool.uv.sources]\nbygit = {git = 'GIT', rev = 'v1'}\n"
        "byurl = {url = 'WHEEL'}\nbypath = {workspace = true}\nbyindex = {index = 'own'}\n"
        "[[tool.uv.index]]\nname = 'own'\nurl = 'URL/private'\nexplicit = true",
    ),
}


@pytest.mark.parametrize("tool", EVERY_KIND)
def test_each_package_comes_from_its_own_source(install, server, tool):
    origins = install(dict([EVERY_KIND[tool]]))
    expected = {"plain": "public", "bygit": "git", "byurl": "url", "bypath": "path", "byindex": "private"}
    assert origins == expected, install.output
    assert not [path for path in server.asked if path.startswith("/public/by")]


@pytest.mark.parametrize(
    "settings",
    [
        "[[tool.uv.index]]\nurl = 'URL/private'",
        "[[tool.pdm.source]]\nname = 'own'\nurl = 'URL/private'\ninclude_packages = ['by*']",
        "[[tool.poetry.source]]\nname = 'own'\nurl = 'URL/private'\n[[tool.poetry.source]]\nname = 'PyPI'",
    ],
    ids=["uv", "pdm", "poetry"],
)
def test_the_projects_own_install_and_its_build_ask_the_private_index_first(install, server, settings):
    buildable(install.root, "app", "own", "Requires-Dist: byindex\nRequires-Dist: plain\n")
    before = (install.root / "pyproject.toml").read_text()
    origins = install(
        {"pyproject.toml": before.replace("[]", "['byindex']") + "dependencies = ['byindex', 'plain']\n" + settings}
    )
    assert origins == {"app": "own", "byindex": "private", "plain": "public"}, install.output
    assert not [path for path in server.asked if path.startswith("/public/by")]


@pytest.mark.parametrize(
    "entry", ["bygit = {git = 'GIT', tag = 'absent'}", "byindex = {version = '*', source = 'undefined'}"]
)
def test_a_source_that_fails_is_not_replaced_by_the_public_index(install, server, entry):
    assert install({"pyproject.toml": POETRY + entry}) == {}
    assert install.status and re.search(NEEDS.unreachable, install.output), install.output
    assert not [path for path in server.asked if path.startswith("/public/by")]


def locks(digest):
    package = f"[[package]]\nname = 'plain'\nversion = '1'\nfiles = [{{file = 'a', hash = 'sha256:{digest}'}}]\n"
    pipfile_lock = json.dumps({"default": {"plain": {"version": "==1", "hashes": [f"sha256:{digest}"]}}})
    application = "[project]\nname = 'app'\nversion = '1'\ndependencies = ['plain']\n[tool.uv]\npackage = false\n"
    uv_lock = f"""version = 1
requires-python = ">=3.8"
[[package]]
name = "app"
version = "1"
source = {{ virtual = "." }}
dependencies = [{{ name = "plain" }}]
metadata = {{ requires-dist = [{{ name = "plain" }}] }}
[[package]]
name = "plain"
version = "1"
source = {{ registry = "URL/public" }}
wheels = [{{ url = "URL/public/plain/plain-1-py3-none-any.whl", hash = "sha256:{digest}" }}]
"""
    return {
        "poetry": {"pyproject.toml": POETRY, "poetry.lock": package},
        "pdm": {"pyproject.toml": application, "pdm.lock": package},
        "pipenv": {"Pipfile": "[packages]\nplain = '*'", "Pipfile.lock": pipfile_lock},
        "uv": {"pyproject.toml": application.replace("dep", "requires-python = '>=3.8'\ndep"), "uv.lock": uv_lock},
    }


@pytest.mark.parametrize("tool", locks(""))
def test_a_lock_file_decides_the_version_and_its_hashes_are_checked(install, tmp_path, tool):
    digest = hashlib.sha256((tmp_path / "served/public/plain/plain-1-py3-none-any.whl").read_bytes()).hexdigest()
    assert install(locks("0" * 64)[tool]) == {} and "ash mismatch" in install.output, install.output
    shutil.rmtree(install.root / ".venv")
    assert install(locks(digest)[tool]) == {"plain": "locked"}, install.output


def test_a_project_of_which_no_package_can_be_built_gets_its_dependencies(install):
    project = f"{BUILD}[project]\nname = 'app'\nversion = '1'\ndependencies = ['plain']\n"
    assert install({"pyproject.toml": project, "backend.py": "raise SystemExit(1)"}) == {"plain": "public"}


def installed_project(tmp_path, server, files, check):
    """Its one test is the Python line `check`."""
    suite = {"runner": "command", "command": [".venv/bin/python", "test_it.py"], "setup": "telos-uv"}
    project = Project.create(tmp_path, files | {".gitignore": ".venv\n", "test_it.py": check}, suites=[suite])
    project.env["PIP_INDEX_URL"] = f"{server.url}/public"
    return project


def test_a_source_that_the_change_adds_and_that_fails_is_unknown(tmp_path, server):
    project = installed_project(tmp_path, server, FILES | {"pyproject.toml": POETRY}, "import importlib")
    project.branch({"pyproject.toml": POETRY + f"byurl = {{url = '{server.url}/byurl-1-py3-none-any.whl'}}"})
    assert "TESTS_UNAVAILABLE" not in project.telos("check").codes
    project.commit({"pyproject.toml": POETRY + f"byurl = {{url = '{server.url}/byurl-2-py3-none-any.whl'}}"})
    assert "byurl-2" in project.telos("check").unknown("TESTS_UNAVAILABLE").stdout
    assert not [path for path in server.asked if path.startswith("/public/by")]


VERSIONED = """
import re, subprocess, zipfile
def build_editable(folder, *more, **options):
    stated = re.search("^version = '(.*)'", open("pyproject.toml").read(), re.M)
    version = stated[1] if stated else subprocess.getoutput("git describe --long").replace("-g", "+g").replace("-", ".dev")[1:]
    name = f"app-{version}-py3-none-any.whl"
    with zipfile.ZipFile(f"{folder}/{name}", "w") as archive:
        archive.writestr(f"app-{version}.dist-info/METADATA", f"Metadata-Version: 2.1\\nName: app\\nVersion: {version}\\n")
        archive.writestr(f"app-{version}.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n")
        archive.writestr(f"app-{version}.dist-info/RECORD", "")
    return name
"""
OWN_VERSION = "from importlib.metadata import version\nimport app\nassert version('app').startswith(app.VERSION)\n"


def test_a_new_version_shares_the_environment_and_is_the_one_that_is_installed(tmp_path, server):
    manifest = f"{BUILD}[project]\nname = 'app'\nversion = '1.0'\n"
    files = {"pyproject.toml": manifest, "backend.py": VERSIONED, "app/__init__.py": "VERSION = '1.0'\n"}
    project = installed_project(tmp_path, server, files, OWN_VERSION)
    project.branch({"pyproject.toml": manifest.replace("1.0", "1.1"), "app/__init__.py": "VERSION = '1.1'\n"})
    project.telos("check").ready()
    assert len(list(project.home.glob("cache/setups/*/*/installed.json"))) == 1


def test_a_version_from_gits_tags_is_that_of_the_last_release(tmp_path, server):
    manifest = f"{BUILD}[project]\nname = 'app'\ndynamic = ['version']\n[tool.setuptools_scm]\n"
    files = {"pyproject.toml": manifest, "backend.py": VERSIONED, "app/__init__.py": "VERSION = '2.5.dev1'\n"}
    project = installed_project(tmp_path, server, files, OWN_VERSION)
    project.git("tag", "v2.5")
    project.branch({"README": "Words"})
    assert project.telos("check").ready()["assurance"]["tests_passed"] == 1


def test_the_interpreter_is_one_that_the_project_allows():
    own = f"3.{sys.version_info.minor}"
    other = interpreter_for(Files({"pyproject.toml": f"[project]\nrequires-python = '!={own}.*,>=3.8'"}), "")
    # Where this machine has no other, uv is to fetch one.
    assert other == f"!={own}.*,>=3.8" or f" {own}." not in subprocess.getoutput(f"{other} --version")
    assert (
        interpreter_for(Files({"setup.cfg": "[options]\npython_requires = >=3.99", ".python-version": own}), "")
        == ">=3.99"
    )


PRYING = """
import os, subprocess, urllib.request
seen = str(os.environ) + subprocess.getoutput("cat /proc/*/environ pyproject.toml ~/.netrc ~/.config/uv/* /run/telos/exchange/tools/*.*")
try:
    seen += urllib.request.urlopen(os.environ["TELOS_INDEXES"] + "/locked/").read().decode()
except OSError as error:
    seen += str(error)
open("seen", "w").write(seen)
"""


@pytest.mark.parametrize("holder", ["variables", "netrc", "url"])
def test_a_private_index_works_and_its_password_reaches_no_script_and_no_host_of_the_changes(tmp_path, server, holder):
    index = f"[[tool.uv.index]]\nname = 'own'\nurl = '{server.url}/locked/simple'\n"
    manifest = f"{BUILD}[project]\nname = 'app'\nversion = '1'\ndependencies = ['byindex']\n{index * (holder != 'url')}"
    check = "import importlib.util, os\nassert open(importlib.util.find_spec('byindex').origin).read() == 'private'\n"
    check += "seen = open('seen').read()\nassert 's3cret' not in seen and 'Error 401' in seen\n"
    project = installed_project(tmp_path, server, {"pyproject.toml": manifest, "backend.py": PRYING + VERSIONED}, check)
    if holder == "variables":
        project.env |= {"UV_INDEX_OWN_USERNAME": "ana", "UV_INDEX_OWN_PASSWORD": "s3cret-word"}
    elif holder == "netrc":
        (tmp_path / "home/.netrc").write_text(
            "machine 127.0.0.1 login ana password s3cret-word\nmachine localhost login a password b"
        )
    else:
        project.env["PIP_EXTRA_INDEX_URL"] = server.url.replace("//", "//ana:s3cret-word@") + "/locked/simple"
    project.branch({"README": "Words"})
    assert project.telos("check").ready()["assurance"]["tests_passed"] == 1
    project.commit({"pyproject.toml": manifest.removesuffix(index) + index.replace("127.0.0.1", "localhost")})
    project.telos("check", "--host-port", server.server_port).unknown("TESTS_UNAVAILABLE")
    assert server.logins and not [host for host, _ in server.logins if "localhost" in host]
    assert not [path for _, path in server.logins if path == "/locked/"]


@pytest.mark.parametrize(("written", "password"), [("ana", "kept"), ("ana:${UNSET}", "kept"), ("ana:a$bc", "a$bc")])
def test_an_address_that_lacks_its_password_takes_the_one_in_netrc(tmp_path, monkeypatch, written, password):
    (tmp_path / "netrc").write_text("machine index.example login ana password kept\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    base = Files({"requirements.txt": f"-i https://{written}@index.example/\n"})
    index = private_indexes(base, "")[-1]
    assert (index.user, index.password) == ("ana", password)
