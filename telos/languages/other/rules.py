"""The file names of the languages that have no folder of their own, and the runners that serve any. Pure."""

from telos.languages.language import Language, Runner, Steering

_SUFFIXES = (
    ".pyi .pyx .vue .svelte .astro .kts .scala .groovy .cs .php .swift .ex .exs .erl .hs .ml .lua "
    ".dart .c .h .cc .cpp .hpp .cxx .cu .m .mm .S .zig .f90"
)

LANGUAGE = Language(
    suffixes=tuple(_SUFFIXES.split()),
    runners={
        "junit": Runner("junit", is_opaque=True, requires="{report}"),
        "command": Runner("command", is_opaque=True, names_tests=False),
    },
    test_name=r"[^/]*(Tests?\.(cs|php)|_(spec|test)\.(exs|sh))",
    helper_name=r"test[_-]?(utils?|helpers?|support)\.\w+|[^/]*\.(snap|golden|ambr)",
    manifest_path=(
        r"[^/]*\.(lock|csproj)|composer\.json|mix\.exs"
        r"|packages\.lock\.json|Directory\.Packages\.props|Package\.(swift|resolved)"
        r"|pubspec\.yaml"
    ),
    steering=Steering(settings_of={"make": r"(gnu)?makefile", "just": "justfile"}),
)
