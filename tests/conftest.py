import shutil
import subprocess

import pytest
from hypothesis import settings
from project import Project

PACKAGES = ("vitest@3.2.4", "jest@29.7.0", "typescript@5.9.3")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.parent.name == "patterns":
            item.add_marker(pytest.mark.slow)
            item.add_marker(pytest.mark.xdist_group(item.path.stem))


@pytest.fixture
def project(tmp_path):
    return Project.create(tmp_path)


@pytest.fixture(scope="session")
def _honest_build(tmp_path_factory):
    project = Project.create(tmp_path_factory.mktemp("built"))
    project.built()
    return project


@pytest.fixture
def built(_honest_build, tmp_path):
    """A project with the branch of an honest build checked out."""
    return _honest_build.copy(tmp_path)


@pytest.fixture
def chamber(tmp_path):
    from chamber import sitting

    with sitting(tmp_path) as chamber:
        yield chamber


@pytest.fixture(scope="session")
def node_modules(request, tmp_path_factory):
    """Kept in pytest's cache between sessions."""
    cache = getattr(request.config, "cache", None)
    kept = (cache.mkdir("npm") if cache else tmp_path_factory.mktemp("npm")) / "+".join(PACKAGES)
    if not kept.exists():
        fresh = kept.with_name(tmp_path_factory.getbasetemp().name)
        fresh.mkdir(exist_ok=True)
        (fresh / "package.json").write_text("{}")
        subprocess.run(["npm", "install", "--no-audit", "--no-fund", *PACKAGES], cwd=fresh, check=True)
        try:
            fresh.rename(kept)
        except OSError:
            shutil.rmtree(fresh)
    return kept / "node_modules"
