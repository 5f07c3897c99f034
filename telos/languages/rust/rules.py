"""Rust's file names, runner and settings. Pure."""

import json
import re
import tomllib
from collections.abc import Set

from telos.languages.language import Language, Runner, Steering

INSTALLER = "telos-cargo"
# Cargo's `target`, from the home folder.
TARGET = ".target"

_OWN_ASSERTION = re.compile(r"(macro_rules!\s*|\bas\s+)((debug_)?assert(_eq|_ne)?|panic)\b")
_CHECKS_AT_RUN_TIME = ("debug-assertions", "overflow-checks")


def _parts(name: str, text: str, tools: Set[str]) -> str:
    """What can pass a test that should fail: a macro in the place of `assert!`, another harness, or fewer checks."""
    if name.endswith(".rs"):
        return "\n".join(match[0] for match in _OWN_ASSERTION.finditer(text))
    manifest = tomllib.loads(text)
    targets = [manifest.get("lib", {}), *manifest.get("bin", []), *manifest.get("test", [])]
    lines = [f"{each.get('name', 'lib')}: harness = false" for each in targets if each.get("harness") is False]
    for profile in ("dev", "test"):
        settings = json.dumps(manifest.get("profile", {}).get(profile, {}))
        lines += [f"profile.{profile}: {key} = false" for key in _CHECKS_AT_RUN_TIME if f'"{key}": false' in settings]
    return "\n".join(lines)


def _what_installs(name: str, text: str) -> str:
    if name == "Cargo.lock":
        return repr([package for package in tomllib.loads(text).get("package", []) if "source" in package])
    if name != "Cargo.toml":
        return text
    manifest = tomllib.loads(text)
    for package in (manifest.get("package", {}), manifest.get("workspace", {}).get("package", {})):
        package.pop("version", None)
    return repr(manifest)


LANGUAGE = Language(
    suffixes=(".rs",),
    runners={"cargo": Runner("runner", is_slow_to_start=True, builds=TARGET)},
    test_name=r"(?:(?<=/tests/)|(?<=^tests/))[^/]*\.rs|([^/]*_)?tests?\.rs",
    manifest_path=r"Cargo\.(toml|lock)|rust-toolchain(\.toml)?|\.cargo/config(\.toml)?",
    steering=Steering(
        name=r"rust-toolchain(\.toml)?",
        folder=r"\.cargo/config(\.toml)?$",
        mixed_name=r"Cargo\.toml|.*\.rs",
        parts=_parts,
    ),
    compiles_tests_with_code=True,
    program_name=r"(.*/)?cargo",
    programs=("cargo",),
    install_marks=("lib/rustlib",),
    installer=INSTALLER,
    what_installs=_what_installs,
    unreachable=r"failed to (download|get successful HTTP response|fetch into)|download of \S+ failed",
)
