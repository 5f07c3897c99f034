"""Cargo under `telos check`: tests among the code, and what is kept of the base's build."""

import shutil

import pytest
from project import Project

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("cargo"), reason="cargo is not installed")]

PACKAGE = '[package]\nname = "{}"\nversion = "0.1.0"\nedition = "2021"\n'
CORE = """\
/// ```
/// assert_eq!(sums::add(1, 1), 2);
/// ```
pub fn add(a: i32, b: i32) -> i32 {
    a + b
}

#[cfg(test)]
mod tests {
    #[test]
    fn test_add() {
        assert_eq!(super::add(2, 3), 5);
    }
}
"""
WORKSPACE = {
    "Cargo.toml": '[workspace]\nmembers = ["app", "sums"]\nresolver = "2"\n',
    "sums/Cargo.toml": PACKAGE.format("sums"),
    "sums/src/lib.rs": CORE,
    "app/Cargo.toml": PACKAGE.format("app") + '[dependencies]\nsums = { path = "../sums" }\n',
    "app/src/main.rs": "mod twice;\nfn main() {}\n",
    "app/src/twice.rs": "#[test]\nfn doubles() {\n    assert_eq!(sums::add(4, 4), 8);\n}\n",
}


@pytest.fixture
def project(tmp_path):
    project = Project.create(tmp_path, WORKSPACE)
    project.commit({"telos.toml": None})
    project.git("switch", "-q", "-c", "change")
    return project


def checked(project, change):
    project.commit(WORKSPACE | change)
    return project.telos("check")


def test_a_workspace_is_judged_by_its_inline_tests_and_doctests_and_never_by_the_bases_binaries(project):
    more = {
        "sums/src/lib.rs": CORE.replace("a + b", "b + a") + "#[cfg(test)]\nmod more_tests;\n",
        "sums/src/more_tests.rs": "#[test]\nfn zero() {\n    assert_eq!(crate::add(0, 0), 0);\n}\n",
    }
    assert checked(project, more).ready()["assurance"]["tests_passed"] == 4
    broken = {"sums/src/lib.rs": CORE.replace("a + b", "a * b"), "sums/src/more_tests.rs": None}
    findings = checked(project, broken).blocked("REGRESSION")["findings"]
    assert {finding["test"] for finding in findings} == {
        "app/src/twice.rs::doubles",
        "sums/src/lib.rs::add::doctest",
        "sums/src/lib.rs::tests::test_add",
    }
    (finding,) = checked(project, {"sums/src/lib.rs": CORE.replace("a + b", "a +")}).blocked("REGRESSION")["findings"]
    assert "expected expression" in finding["output"]


def test_an_inline_test_or_a_doctest_that_is_rewritten_to_fit_needs_a_reviewer(project):
    code = CORE.replace("a + b", "if a == 4 { 8 } else { a * b }").replace("5);", "6);").replace("2);", "1);")
    findings = checked(project, {"sums/src/lib.rs": code}).blocked()["findings"]
    assert any(each["role"] == "reviewer" and "doctest, test_add" in each["message"] for each in findings), findings
