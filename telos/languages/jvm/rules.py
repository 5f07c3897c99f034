"""The file names, runners and settings of Java and Kotlin. Pure."""

import re
from collections.abc import Set

from telos.languages.language import Language, Runner, Steering

INSTALLER = "telos-jvm"
# Gradle's build cache, from the home folder. probe/init.gradle names it too.
_BUILD_CACHE = ".cache/gradle-build"

# The classes of Maven's modules, from the home folder.
CLASSES = ".maven-classes"

_XML_COMMENT = re.compile(r"(?s)<!--.*?-->")
_POM_SETTINGS = re.compile(
    r"(?s)<plugin>(?:(?!</plugin>).)*?maven-surefire-plugin.*?</plugin>"
    r"|<(argLine|groups|excludedGroups|test|skipTests|maven\.test\.[\w.]+|surefire\.[\w.]+(?<![vV]ersion)"
    r"|test(?:Source|Output)Directory)>.*?</\1>"
)
_GRADLE_BLOCK = re.compile(
    r"""(?m)(^\s*(tasks\.)?test|withType\W+Test\b[^{\n]*|(named|getByName)\b[^{\n]*["']test["'][^{\n]*)\s*\{"""
)
_GRADLE_LINE = re.compile(r"(?m)^.*(enableAssertions|ignoreFailures|test-results|junitXml|\btest\.\w+ *=).*$")


def _parts(name: str, text: str, tools: Set[str]) -> str:
    """The settings of the step that runs the tests. Its version is not among them."""
    if name == "pom.xml":
        found = (match[0] for match in _POM_SETTINGS.finditer(_XML_COMMENT.sub("", text)))
        parts = [re.sub(r"<version>.*?</version>", "", part) for part in found]
        parts = [part for part in parts if not part.startswith("<plugin>") or "<configuration" in part]
    else:
        parts = [*(_block(text, match.start()) for match in _GRADLE_BLOCK.finditer(text))]
        parts += [match[0] for match in _GRADLE_LINE.finditer(text)]
    return "\n".join(line.strip() for part in parts for line in part.splitlines() if line.strip())


def _block(text: str, start: int) -> str:
    depth = 0
    for brace in re.compile(r"[{}]").finditer(text, start):
        depth += {"{": 1, "}": -1}[brace[0]]
        if not depth:
            return text[start : brace.end()]
    return text[start:]


def _what_installs(name: str, text: str) -> str:
    if name != "pom.xml":
        return re.sub(r"""(?m)^(\s*version\s*=?\s*["'][^"'\n]*["']|version\s*=.*)\s*$""", "", text)
    text = _XML_COMMENT.sub("", text)
    # The project's own version is the first one outside `parent`, unless a section has begun by then.
    own = re.match(r"(?s)(?:<parent>.*?</parent>|(?!<(?:parent|depend|build|profiles|propert)).)*?<version>", text)
    if own is None or "${project.version}" in text:
        return text
    return own[0] + text[own.end() :].partition("</version>")[2]


LANGUAGE = Language(
    suffixes=(".java", ".kt"),
    runners={
        "maven": Runner("maven", is_slow_to_start=True, builds=CLASSES),
        "gradle": Runner("gradle", is_slow_to_start=True, caches=(_BUILD_CACHE,), writes_caches=True),
    },
    test_name=r"[^/]*Tests?\.(java|kt)",
    manifest_path=(
        r"pom\.xml|[^/]*\.gradle(\.kts)?|[^/]*\.versions\.toml|gradle\.(properties|lockfile)"
        r"|(gradle|maven)-wrapper\.properties|\.mvn/[^/]*"
    ),
    steering=Steering(
        name=r"(gradlew|mvnw)(\.bat|\.cmd)?|(gradle|maven)-wrapper\.jar|junit-platform\.properties|testng\.xml",
        folder=r"\.mvn/[^/]*$|meta-inf/services/org\.(junit|testng)|(target|build)/(test-)?classes/.*\.class$",
        mixed_name=r"pom\.xml|.*\.gradle(\.kts)?",
        parts=_parts,
    ),
    program_name=r"(.*/)?(mvnw?|gradlew?)",
    programs=("java",),
    install_marks=("lib/jvm.cfg", "boot/plexus-classworlds*", "lib/gradle-launcher*"),
    installer=INSTALLER,
    what_installs=_what_installs,
    unreachable=r"Could not (transfer (artifact|metadata)|GET|HEAD)|java\.net\.UnknownHostException",
)
