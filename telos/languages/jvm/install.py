"""Writes `telos-jvm`, which fetches what a Maven or Gradle command needs by running it with no test selected."""

import os
import re
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname
from xml.etree import ElementTree
from xml.sax.saxutils import escape

from telos.languages.manifests import within
from telos.workspace.git.objects import Files
from telos.workspace.sandbox.needs import Installer
from telos.workspace.sandbox.toolchain import locate

from .maven import WITHOUT_LINTERS

_HERE = Path(__file__).parent
_MIRROR = "<mirror><id>{}</id><mirrorOf>{}</mirrorOf><url>{}</url></mirror>"
# The user's own repository is asked first, and read-only. Maven copies from it just what the project needs.
_OWN_FIRST = """\
<profiles><profile><id>own</id>
  <repositories><repository><id>own</id><url>{0}</url></repository></repositories>
  <pluginRepositories><pluginRepository><id>own</id><url>{0}</url></pluginRepository></pluginRepositories>
</profile></profiles>
<activeProfiles><activeProfile>own</activeProfile></activeProfiles>"""
_SYSTEM = Path("/usr/share/maven-repo")


def installer(files: Files, folder: str) -> Installer:
    settings = _user_settings()
    own = _own_repository(settings)
    mirrors = _mirrors(settings)
    lists = {
        "settings.xml": _settings(own, mirrors),
        # The system's packages fit only each other, so the user's own repository is left out.
        "system-settings.xml": _settings(None, [("system", "*", _SYSTEM.as_uri())]),
        "init.gradle": (_HERE / "probe/init.gradle").read_text(),
        "linters": " ".join(WITHOUT_LINTERS),
        "repositories": "".join(f"{path.as_uri()}\n" for path in (own, _SYSTEM) if path.is_dir()),
        "distribution": "".join(_wrapper_distribution(files, folder)),
    }
    on_disk = [url2pathname(urlsplit(url).path) for _, _, url in mirrors if url.startswith("file:")]
    jdk = _chosen_jdk()
    programs = [*(f"{tools}/java" for tools in jdk), str(own), *on_disk, lists["distribution"]]
    script = (_HERE / "fetch.sh").read_text()
    return Installer(script, lists, programs=tuple(filter(None, programs)), search=jdk, only_fetches=True)


def _user_settings() -> ElementTree.Element:
    try:
        return ElementTree.parse(Path.home() / ".m2/settings.xml").getroot()
    except (OSError, ElementTree.ParseError):
        return ElementTree.Element("settings")


def _own_repository(settings: ElementTree.Element) -> Path:
    named = settings.findtext("{*}localRepository", "").strip() or ".m2/repository"
    return Path.home() / named.replace("${user.home}", str(Path.home()))


def _mirrors(settings: ElementTree.Element) -> list[tuple[str, str, str]]:
    """Passwords lie under `servers`, which is not read. An address that holds one is left out."""
    found = []
    for mirror in settings.iterfind("{*}mirrors/{*}mirror"):
        name, mirrored, url = (mirror.findtext(f"{{*}}{part}", "").strip() for part in ("id", "mirrorOf", "url"))
        if "@" not in url:
            found.append((name, mirrored, url))
    return found


def _settings(own: Path | None, mirrors: list[tuple[str, str, str]]) -> str:
    profile = ""
    if own and own.is_dir():
        # A mirror that names the repository outranks one that stands for all.
        mirrors = [("own", "own", own.as_uri()), *mirrors]
        profile = _OWN_FIRST.format(escape(own.as_uri()))
    listed = "\n".join(_MIRROR.format(*map(escape, mirror)) for mirror in mirrors)
    return f"<settings>\n<mirrors>{listed}</mirrors>\n{profile}\n</settings>\n"


def _chosen_jdk() -> tuple[str, ...]:
    """Both tools prefer `JAVA_HOME` to the PATH."""
    tools = os.path.join(os.environ.get("JAVA_HOME", ""), "bin")
    if locate("java", tools) is None:
        return ()
    return (tools,)


def _wrapper_distribution(files: Files, folder: str) -> list[str]:
    """The folder of the Gradle that the project's wrapper names, if the user's wrapper has downloaded it."""
    home = Path(os.environ.get("GRADLE_USER_HOME") or Path.home() / ".gradle")
    properties = files.text(within(folder, "gradle/wrapper/gradle-wrapper.properties"))
    names = re.findall(r"(?m)^distributionUrl.*/(gradle-[\w.-]+)\.zip", properties)[:1]
    return [str(path) for name in names if (path := home / "wrapper/dists" / name).is_dir()]
