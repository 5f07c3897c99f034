"""Makes the trees in which the code is new and the tests are as they were on the base."""

from collections.abc import Mapping
from dataclasses import dataclass

from telos.gate.testing.sides import Side
from telos.languages.layout import is_manifest, is_source, is_test_file, is_test_side
from telos.languages.registry import LANGUAGES, compiles_tests_with_code, language_of, reader_for, traits_of
from telos.merkle_dag.plan import Suite
from telos.workspace.git.objects import Item

from .uses import Observed, Uses


@dataclass(frozen=True)
class OldForm:
    """`put_back` are the files that differ from the judged tree. With `only`, no other test file can be affected."""

    tree: str
    put_back: tuple[str, ...]
    support: tuple[str, ...]
    only: frozenset[str] | None


def old_forms(uses: Uses, suite: Suite, observed: Observed, inherited: frozenset[str]) -> list[OldForm]:
    """None where the tests did not change. There are two where some files may be either the tests' or the code's."""
    sides: dict[str, Side] = uses.sides(observed) | dict.fromkeys(inherited, "tests")
    sides = {path: side for path, side in sides.items() if _can_affect(path, suite, uses)}
    sure = _grafted(uses, sides) | _as_on_base(uses, sides, "tests")
    if sure:
        sure |= _new_files_without_tests(uses, sides)
    unsure = _as_on_base(uses, sides, "unsure")
    forms = []
    if sure:
        forms.append(_form(uses, observed, sure))
    # With nothing left of the change, the second form would be the base itself.
    if unsure and _changes_code(uses, observed, sure | unsure):
        forms.append(_form(uses, observed, sure | unsure))
    return [form for form in forms if form.only != frozenset()]


def _can_affect(path: str, suite: Suite, uses: Uses) -> bool:
    if not is_test_file(path):
        return True
    # A floor on coverage would fail the old tests on the new code, and a command cannot say that this is why.
    if not traits_of(suite).names_tests and uses.launch.tools and _only_gains_tests(uses, path):
        return False
    # A suite in a folder of its own cannot depend on another folder's test files.
    return suite.cwd in ("", ".") or path.startswith(suite.cwd.removesuffix("/") + "/")


def _only_gains_tests(uses: Uses, path: str) -> bool:
    """Whether every old test is still there, word for word."""
    reader = reader_for(path)
    if reader is None:
        return path not in uses.before.paths
    old, new = ({test.node.text for test in reader.tests(each.root(path))} for each in (uses.before, uses.after))
    return old <= new


def _as_on_base(uses: Uses, sides: Mapping[str, Side], wanted: Side) -> dict[str, Item | None]:
    return {path: uses.changes[path][0] for path, side in sides.items() if side == wanted}


def _grafted(uses: Uses, sides: Mapping[str, Side]) -> dict[str, Item | None]:
    """The edited code that has tests among it, with those tests as they were."""
    found: dict[str, Item | None] = {}
    for path, (old, new) in uses.changes.items():
        language = language_of(path)
        if not (old and new and language) or sides.get(path) == "tests":
            continue
        before = uses.before.files.text(path)
        if compiles_tests_with_code(path) or any(mark in before for mark in LANGUAGES[language].inline_test_marks):
            reader, after = reader_for(path), uses.after.files.text(path)
            assert reader
            grafted = reader.with_old_tests(path, before, after, with_functions=path in sides)
            if grafted != after:
                found[path] = uses.after.files.objects.write(grafted.encode(), mode=new.mode)
    return found


def _new_files_without_tests(uses: Uses, sides: Mapping[str, Side]) -> dict[str, Item | None]:
    """A new test may not compile beside the old helpers. Its file stays, since a module or a manifest may name it."""
    found: dict[str, Item | None] = {}
    for path, (old, new) in uses.changes.items():
        if old or not new or not compiles_tests_with_code(path):
            continue
        reader, text = reader_for(path), uses.after.files.text(path)
        assert reader
        code = ""
        if sides.get(path) != "tests":
            code = reader.with_old_tests(path, "", text, with_functions=False)
        if code != text:
            found[path] = uses.after.files.objects.write(code.encode(), mode=new.mode)
    return found


def _changes_code(uses: Uses, observed: Observed, put_back: Mapping[str, Item | None]) -> bool:
    """Whether anything that the tests could notice is left of the change, once these files are put back."""
    for path, (old, new) in uses.changes.items():
        is_emptied = not old and is_test_file(path)
        is_left = path not in put_back or (put_back[path] != old and not is_emptied)
        if is_left and (is_source(path) or is_manifest(path) or path in observed.read or not new):
            return True
    return False


def _form(uses: Uses, observed: Observed, put_back: Mapping[str, Item | None]) -> OldForm:
    files = uses.after.files
    tree = files.objects.edited(files.tree, put_back)
    with_tests = {p for p in put_back if is_test_file(p) or (p in observed.with_tests and is_test_side(p))}
    support = tuple(path for path, old in put_back.items() if old and uses.changes[path][0] and path not in with_tests)
    only = None
    if not support and not _changes_code(uses, observed, put_back):
        # The code is the base's, so the run only has to show what the edited tests used to check.
        only = frozenset(path for path in with_tests if uses.changes[path][0])
    return OldForm(tree, tuple(put_back), support, only)
