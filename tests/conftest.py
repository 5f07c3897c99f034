import pytest
from hypothesis import settings
from project import Project

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.parent.name == "patterns":
            item.add_marker(pytest.mark.slow)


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
