"""Which of Maven's modules keep the classes that the base compiled."""

import shutil

import pytest
from project import Project
from test_conformance import POM

from telos.languages.jvm.freshness import inputs_of
from telos.workspace.git.objects import Objects
from telos.workspace.git.repository import Git


def module(name, needs=""):
    parent = "<parent><groupId>example</groupId><artifactId>calc</artifactId><version>1</version></parent>"
    own = f"<modelVersion>4.0.0</modelVersion>{parent}<artifactId>{name}</artifactId>"
    if needs:
        needed = f"<groupId>example</groupId><artifactId>{needs}</artifactId><version>1</version>"
        own += f"<dependencies><dependency>{needed}</dependency></dependencies>"
    return f"<project>{own}</project>"


def java_test(name, check):
    return (
        f"import org.junit.*;\npublic class {name} {{ @Test public void holds() {{ Assert.assertTrue({check}); }} }}\n"
    )


MODULES = "<packaging>pom</packaging><modules><module>side</module><module>core</module><module>app</module></modules>"
CORE = "core/src/main/java/Core.java"
APP_TEST = "app/src/test/java/AppTest.java"
FILES = {
    "pom.xml": POM.replace("<properties>", MODULES + "<properties>"),
    "README.md": "",
    "core/pom.xml": module("core"),
    CORE: "public class Core { public static final int RATE = 2; }\n",
    "app/pom.xml": module("app", "core"),
    "app/src/main/java/App.java": "public class App { public static int rate = Core.RATE; }\n",
    "side/pom.xml": module("side"),
    "side/src/test/java/SideTest.java": java_test("SideTest", "true"),
}


@pytest.mark.parametrize(
    ("change", "kept"),
    [
        ({"README.md": "More."}, {"app", "core", "side"}),
        ({"app/data.txt": ""}, {"core", "side"}),
        ({CORE: ""}, {"side"}),
        ({"lombok.config": ""}, set()),
        ({"side/pom.xml": module("side") + "<!-- aspectj -->"}, set()),
    ],
)
def test_a_module_is_compiled_again_if_it_or_anything_that_it_needs_changes(tmp_path, change, kept):
    objects = Objects(Git.create(tmp_path))

    def groups(texts):
        tree = objects.edited(None, {path: objects.write(text.encode()) for path, text in texts.items()})
        return {(part.paths[0].partition("/")[0], part.content) for part in inputs_of(objects.files(tree)).parts}

    assert {name for name, _ in groups(FILES) & groups(FILES | change)} == kept


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("mvn"), reason="Maven is not installed")
def test_kept_classes_spare_the_compiler_and_hide_no_change(tmp_path):
    project = Project.create(tmp_path, FILES)
    project.commit({"telos.toml": None})
    project.branch({"README.md": "More."})
    project.telos("check").ready()
    # The compiler copies the constant into the other module's class, so a stale one would still hold the old value.
    time_of = 'new java.io.File(System.getProperty("basedir"), "../{}").lastModified()'.format
    kept, changed = time_of("side/target/test-classes/SideTest.class"), time_of("core/pom.xml")
    new_test = java_test("AppTest", f"App.rate == 7 && 0 < {kept} && {kept} < {changed}")
    project.commit({CORE: FILES[CORE].replace("2", "7"), APP_TEST: new_test})
    assert project.telos("check").ready()["assurance"]["tests_passed"] == 2
