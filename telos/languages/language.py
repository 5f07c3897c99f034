"""What a language tells telos about itself. Each language's `rules.py` fills this in, and does no I/O.

A language's folder also holds `source.py` (a `syntax.Reader`), `detect.py` (a `detect.Detector`), `dialect.py` (a
`dialect.Dialect`), a module for each runner (a `protocol.RunnerModule`), and under `probe/` whatever it runs inside
the sandbox.
"""

from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass, field

# A pattern that matches nothing.
NOTHING = "(?!)"


@dataclass(frozen=True)
class Runner:
    """One value of a suite's `runner`. `module` is in the language's folder."""

    module: str
    # It is a command of the project's own, and telos sees only how it ends.
    is_opaque: bool = False
    # Its report has each test. If not, the whole command is one test.
    names_tests: bool = True
    # It lists its tests by a run in which they are skipped, so a failure there may be for want of them.
    lists_by_skipping: bool = False
    # telos compiles its tests, to watch their comparisons and to keep held-out ones off the disk.
    is_instrumented: bool = False
    # It can trace the very run that decides the verdict, since nothing on disk has to change.
    traces_in_memory: bool = False
    # It cannot do so for a command that matches this, with its words joined by spaces.
    traced_on_disk: str = NOTHING
    # It can try many alterations in one start.
    takes_trials: bool = False
    # Each trial is a fork that runs just its tests and is timed by their durations. It can start before they are
    # imported, and the processes that it starts follow its switch.
    forks_trials: bool = False
    # It gives each trial a new process, and is several times quicker if it may use one for them all.
    shares_processes: bool = False
    # Each start for trials compiles the changed code, so a trial is given all its tests at once.
    compiles_trials: bool = False
    # Each start builds the project, so a look at the tests near a change would only slow the whole run.
    is_slow_to_start: bool = False
    can_split: bool = False
    # The placeholder that its command must hold.
    requires: str = ""
    # The git-ignored folders that it takes from the user's checkout where there is no `setup`.
    borrows: tuple[str, ...] = ()
    # The folders of the home in which it keeps compiled code, by its content. Only the base's runs add to them.
    caches: tuple[str, ...] = ()
    # It fails unless it can write to them, so a change's run is given a throwaway layer over each.
    writes_caches: bool = False
    # The folder of the home in which it keeps code that it judges by file times. The language has a `freshness.py`.
    builds: str = ""


def _no_parts(name: str, text: str, tools: Set[str]) -> str:
    return ""


def _whole_text(name: str, text: str) -> str:
    return text


def _as_it_is(before: str, after: str) -> str:
    return after


@dataclass(frozen=True)
class Steering:
    """The files that decide how the language's tests run. Patterns are regular expressions over lowercased paths."""

    # Matched against a file's name, from any slash in its path, and from the start of its path.
    name: str = NOTHING
    folder: str = NOTHING
    at_root: str = NOTHING
    # The tools whose settings always steer, and the names of the settings files of tools that a command may start.
    tools: tuple[str, ...] = ()
    settings_of: Mapping[str, str] = field(default_factory=dict)
    # The names of the files that hold other things too, and how to pick from one the parts that steer these tools.
    mixed_name: str = NOTHING
    parts: Callable[[str, str, Set[str]], str] = _no_parts
    # A file's new text without the edits that only make a run stricter, given its old text and its new.
    without_tightening: Callable[[str, str], str] = _as_it_is


@dataclass(frozen=True)
class Language:
    """Each `…_name` is a regular expression that is matched against a file's whole name."""

    suffixes: tuple[str, ...]
    runners: Mapping[str, Runner]
    test_name: str
    helper_name: str = NOTHING
    # The files that say what `setup` installs. This one is matched against the end of the path.
    manifest_path: str = NOTHING
    steering: Steering = field(default_factory=Steering)
    # Only a source file that holds one of these texts can have tests among its code.
    inline_test_marks: tuple[str, ...] = ()
    # Any source file may hold tests and still be code, and all must compile together for one test to run.
    compiles_tests_with_code: bool = False
    # What shows that a source file asserts for the tests.
    helper_source: str = NOTHING
    # What shows that a command of the project's own belongs to this language, from its first word.
    program_name: str = NOTHING
    # See `workspace/sandbox/needs.py`.
    programs: tuple[str, ...] = ()
    install_marks: tuple[str, ...] = ()
    # The name by which a `setup` calls the script that the language's `install.py` writes for each tree.
    installer: str = ""
    # A manifest's text without what has no bearing on an install, given its name and its text.
    what_installs: Callable[[str, str], str] = _whole_text
    # What shows, in a manifest, that the project takes its version from git's tags.
    reads_tags: str = NOTHING
    # The folders of the home in which its installers keep their downloads.
    downloads: tuple[str, ...] = ()
    # What its installers print when a source of packages cannot be used.
    unreachable: str = NOTHING
