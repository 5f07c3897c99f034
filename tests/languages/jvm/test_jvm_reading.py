"""What telos reads from the sources, build files and reports of Java and Kotlin, with no toolchain."""

from types import SimpleNamespace

import pytest

from telos.languages.jvm import install
from telos.languages.jvm.classes import Classes
from telos.languages.jvm.rules import LANGUAGE
from telos.languages.outlines import outline_of

JAVA = "core/src/test/java/p/CalcTest.java"
KOTLIN = "app/src/test/kotlin/Sums.kt"
FILES = {
    JAVA: "package p;\nimport org.junit.jupiter.api.Test;\nclass CalcTest {}",
    "app/src/test/java/p/CalcTest.java": "package p;\nclass CalcTest {}",
    KOTLIN: "package q\n\nclass SumTest {\n  @Test\n  fun `adds up`() {\n    assertEquals(5, add(2, 3))\n  }\n}\n",
}
TEXTS = SimpleNamespace(paths=list(FILES), text=lambda path: FILES.get(path, ""))
POM = "<project><parent><version>9</version></parent><version>{}</version><build><plugin>{}</plugin></build></project>"
SUREFIRE = "<artifactId>maven-surefire-plugin</artifactId><version>{}</version><configuration>{}</configuration>"


@pytest.mark.parametrize(
    ("report", "class_name", "name", "expected"),
    [
        ("core/target/surefire-reports/x", "p.CalcTest", "adds()", f"{JAVA}::adds"),
        ("core/target/surefire-reports/x", "p.CalcTest$Big", "rows(int[], int)[2]", f"{JAVA}::Big::rows[2]"),
        ("core/build/test-results/test/x", "p.CalcTest", "initializationError", JAVA),
        ("app/build/test-results/test/x", "q.SumTest", "adds up()", f"{KOTLIN}::SumTest::adds up"),
        ("app/build/test-results/test/x", "q.Groovy", "adds", "app::q.Groovy::adds"),
    ],
)
def test_a_result_is_credited_to_the_file_of_its_class_in_its_own_module(report, class_name, name, expected):
    assert Classes(TEXTS).id_of(report, class_name, name) == expected


def test_a_kotlin_test_is_found_by_its_id():
    assert {"2", "3", "5"} <= outline_of(KOTLIN, FILES[KOTLIN]).find(f"{KOTLIN}::SumTest::adds up").body_values


def test_a_plugins_version_counts_for_an_install_and_only_surefires_settings_steer():
    forms = [POM.format(own, SUREFIRE.format(*rest)) for own, *rest in ("11a", "21a", "12a", "11b")]
    first, bumped, upgraded, _ = (LANGUAGE.what_installs("pom.xml", text) for text in forms)
    assert first == bumped != upgraded
    first, bumped, upgraded, steered = (LANGUAGE.steering.parts("pom.xml", text, set()) for text in forms)
    assert first == bumped == upgraded != steered


def test_only_the_test_task_of_a_gradle_build_steers():
    build = 'dependencies {{ implementation("a:b:{}") }}\ntasks.test {{\n  filter {{ {} }}\n}}\n'
    first, upgraded, steered = (
        LANGUAGE.steering.parts("build.gradle.kts", build.format(*each), set()) for each in ("1a", "2a", "1b")
    )
    assert first == upgraded != steered


def test_mavens_mirrors_are_passed_on_without_passwords(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / ".m2").mkdir()
    (tmp_path / ".m2/settings.xml").write_text(
        '<settings xmlns="urn:x"><servers><server><password>hunter2</password></server></servers><mirrors>'
        "<mirror><id>a</id><mirrorOf>central</mirrorOf><url>https://mirror.example/</url></mirror>"
        "<mirror><id>b</id><mirrorOf>*</mirrorOf><url>https://me:hunter2@b.example/</url></mirror></mirrors></settings>"
    )
    installer = install.installer(TEXTS, "")
    assert "mirror.example" in installer.lists["settings.xml"] and "hunter2" not in repr(installer)
    assert str(tmp_path / ".m2") not in installer.programs
