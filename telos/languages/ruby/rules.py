"""Ruby's file names, runners and settings. Pure."""

import re

from telos.languages.language import Language, Runner, Steering

INSTALLER = "telos-bundle"


def _what_installs(name: str, text: str) -> str:
    """The lock lists the project's own gems under `PATH`."""
    if name.endswith(".gemspec"):
        return re.sub(r"(?m)^\s*\w+\.version\s*=.*", "", text)
    return re.sub(r"(?ms)^PATH\n.*?\n\n", lambda own: re.sub(r"(?m)^( {4}\S+) \(.*\)$", r"\1", own[0]), text)


LANGUAGE = Language(
    suffixes=(".rb",),
    runners={"rspec": Runner("rspec"), "minitest": Runner("minitest")},
    test_name=r"[^/]*_(spec|test)\.rb|test_(?!helpers?\.)[^/]*\.rb",
    helper_name=r"(spec|rails|minitest)_helper\.rb",
    manifest_path=r"Gemfile[^/]*|gems\.(rb|locked)|[^/]*\.gem(spec|file)|\.ruby-version|\.bundle/config",
    steering=Steering(
        name=r"\.rspec(-local)?|\.simplecov",
        folder=r"minitest/[^/]*_plugin\.rb$|\.bundle/config$",
        settings_of={"rake": r"rakefile(\.rb)?"},
    ),
    helper_source=r"Minitest::Assertions|RSpec::Matchers|\bshared_(examples|context)",
    program_name=r"(.*/)?(bundle|ruby|rake|rspec|rails)",
    programs=("ruby", "bundle"),
    install_marks=("lib/ruby",),
    installer=INSTALLER,
    what_installs=_what_installs,
    unreachable=r"Could not (fetch specs from|reach host)|Bundler::HTTPError|Authentication is required for",
)
