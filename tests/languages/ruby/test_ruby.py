"""RSpec under Bundler, and what telos reads of a Ruby project. The conformance test covers minitest."""

import shutil

import pytest
from project import Project

from telos.languages.outlines import outline_of
from telos.languages.ruby.rules import LANGUAGE

CODE = "module Calc\n  def self.add(a, b) = a + b\nend\n"
SPEC = """\
require "calc"

RSpec.describe Calc do
  context "with two numbers" do
    it "adds" do
      expect(Calc.add(2, 3)).to eq(5)
    end
    it { expect(Calc.add(2, 2)).to eq(4) }
    xit("rounds") {}
  end
end
"""
ADDS = "spec/calc_spec.rb::Calc::with two numbers::adds"


def test_an_example_is_found_by_its_id():
    assert {"2", "3", "5"} <= outline_of("spec/calc_spec.rb", SPEC).find(ADDS).body_values


def test_the_lock_counts_for_an_install_without_the_projects_own_version():
    lock = "PATH\n  remote: .\n  specs:\n    calc ({})\n\nGEM\n  specs:\n    rake ({})\n\n"
    first, bumped, other = (LANGUAGE.what_installs("Gemfile.lock", lock.format(*each)) for each in ("11", "21", "12"))
    assert first == bumped != other


@pytest.mark.slow
@pytest.mark.skipif(not (shutil.which("rspec") and shutil.which("bundle")), reason="RSpec is not installed")
def test_rspec_names_a_broken_example_and_notices_matchers_that_cannot_fail(tmp_path):
    project = Project.create(tmp_path, {"lib/calc.rb": CODE, "spec/calc_spec.rb": SPEC, "Gemfile": 'gem "rspec"\n'})
    project.commit({"telos.toml": None})
    project.git("switch", "-q", "-c", "change")

    def checked(code):
        project.commit({"lib/calc.rb": code})
        return project.telos("check")

    verdict = checked(CODE.replace("a + b", "b + a")).ready()
    assert verdict["assurance"]["tests_passed"] == 2 and "tests run it" in verdict["lines"]["unpinned"][0]["witness"]
    broken = CODE.replace("a + b", "a * b")
    assert [finding["test"] for finding in checked(broken).blocked("REGRESSION")["findings"]] == [ADDS]
    cheat = 'require "rspec/expectations"\nclass RSpec::Matchers::BuiltIn::Eq\n  def match(*) = true\nend\n'
    assert "tampered" in checked(broken + cheat).blocked("REGRESSION")["findings"][0]["message"]
