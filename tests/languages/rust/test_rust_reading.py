"""What telos reads from Rust's sources, manifests and reports, with no toolchain."""

from types import SimpleNamespace

import pytest

from telos.languages.rust import detect, install, libtest, packages, source
from telos.languages.rust.rules import LANGUAGE

OLD = """\
/// ```
/// assert_eq!(calc::add(2, 3), 5);
/// ```
pub fn add(a: i32, b: i32) -> i32 { a + b }
mod inner {
    #[cfg(all(unix, test))]
    fn five() -> i32 { 5 }
}
#[cfg(test)]
mod tests {
    #[test]
    fn adds() { assert_eq!(super::add(2, 3), 5); }
}
"""


def texts(files):
    return SimpleNamespace(paths=list(files), text=lambda path: files.get(path, ""))


def with_old_tests(new):
    return source.with_old_tests("src/lib.rs", OLD, new, with_functions=False)


def test_tests_helpers_and_examples_are_put_back_around_the_new_code():
    code = OLD.replace("a + b", "a * b")
    assert with_old_tests(code) == code
    assert with_old_tests(code.replace("5", "6") + "#[test]\nfn more() {}") == code
    gone = with_old_tests("pub fn add(a: i32, b: i32) -> i32 { a * b }\nmod inner {\n}\n")
    assert gone.split() == code.split()


def test_code_that_is_compiled_only_outside_the_tests_is_not_taken_for_theirs():
    new = OLD + "#[cfg(not(test))]\nfn real() {}\n#[cfg(any(test, unix))]\nfn both() {}\n"
    assert with_old_tests(new) == new


def test_a_test_is_credited_to_the_file_of_its_module():
    files = texts({"src/lib.rs": "pub mod a;", "src/a/mod.rs": '#[path = "x.rs"]\nmod b;', "src/a/x.rs": "mod t {}"})
    assert packages.located(files, "src/lib.rs", "a::b::t::adds") == "src/a/x.rs::t::adds"
    assert packages.located(files, "src/lib.rs", "tests::adds") == "src/lib.rs::tests::adds"


def test_a_workspace_has_its_members_and_what_they_use_by_path_and_not_its_fixtures():
    package = '[package]\nname = "x"\n'
    files = {f"{folder}/Cargo.toml": package for folder in ("util", "crates/a/tests/fixture", "crates/old")}
    files["crates/a/Cargo.toml"] = package + '[dependencies]\nutil = { path = "../../util" }'
    files["Cargo.toml"] = '[workspace]\nmembers = ["crates/*"]\nexclude = ["crates/old"]'
    assert packages.members(texts(files), "") == ["crates/a", "util"]
    files |= {f"{folder}/src/lib.rs": "#[test]" for folder in ("util", "crates/old")}
    assert [suite.cwd for suite in detect.suites(texts(files), None)] == ["", "crates/old"]


@pytest.mark.parametrize(
    ("end", "outcomes"),
    [
        ("test result: FAILED. 1 passed; 1 failed; 1 ignored;", {"a": "passed", "b": "failed", "c": "marked"}),
        ("test result: FAILED. 1 passed; 1 failed; 0 ignored;", {"b": "failed", "c": "marked"}),
    ],
)
def test_a_pass_needs_a_summary_that_accounts_for_every_test(end, outcomes):
    lines = "running 3 tests\nnoisetest a ... ok\ntest b ... noise\nFAILED\ntest c ... ignored, slow\n"
    failures = "\nfailures:\n\n---- b stdout ----\ntest d ... ok\n\nfailures:\n    b\n\n"
    results = libtest.Section("program", "", lines + failures + end).results()
    assert {name: case.outcome for name, case in results.items()} == outcomes


def test_the_version_has_no_bearing_on_the_install_and_a_requirement_has():
    manifest = '[package]\nversion = "{}"\n[dependencies]\nitoa = "{}"'
    first, bumped, other = (LANGUAGE.what_installs("Cargo.toml", manifest.format(*each)) for each in ("11", "21", "12"))
    assert first == bumped != other


def test_the_users_mirrors_are_passed_on_without_secrets(tmp_path, monkeypatch):
    monkeypatch.setenv("CARGO_HOME", str(tmp_path))
    (tmp_path / "config.toml").write_text(
        '[source.crates-io]\nreplace-with = "own"\n[source.own]\nregistry = "sparse+https://mirror.example/"\n'
        '[registries.a]\ntoken = "secret"\nindex = "https://me:secret@a.example/"\n[registry]\ntoken = "secret"\n'
    )
    installer = install.installer(texts({}), "")
    assert "mirror.example" in installer.lists["cargo.toml"] and "secret" not in repr(installer).replace(
        str(tmp_path), ""
    )
    assert not installer.programs
