"""A file on the base and in the judged tree."""

from dataclasses import dataclass

from .testing.outline import Outline, Written


@dataclass(frozen=True)
class Edit:
    """A file's text on the base and in the judged tree. A binary file or a link is a line that holds its hash."""

    before: str | None
    after: str | None
    modes: tuple[str, str] = ("", "")
    # The tests in each of the two texts.
    outlines: tuple[Outline, Outline] = (Outline(), Outline())

    @property
    def is_change(self) -> bool:
        return self.before != self.after or self.modes[0] != self.modes[1]

    def forms_of(self, test: str) -> tuple[Written, Written]:
        """A test as it was written, and as it is."""
        old, new = self.outlines
        return old.find(test), new.find(test)

    def without_tests(self) -> "Edit":
        old, new = self.outlines
        if old.tests or new.tests:
            return Edit(old.rest, new.rest)
        return self

    def lines(self, context: int = 3) -> tuple[str, str]:
        """The changed lines with their context, before and after. Line numbers are left out, since they drift."""
        from difflib import SequenceMatcher

        old, new = ((text or "").splitlines(keepends=True) for text in (self.before, self.after))
        groups = list(SequenceMatcher(None, old, new).get_grouped_opcodes(context))
        before = "…\n".join("".join(old[group[0][1] : group[-1][2]]) for group in groups)
        after = "…\n".join("".join(new[group[0][3] : group[-1][4]]) for group in groups)
        if self.modes[0] != self.modes[1] and ((not before and not after) or set(self.modes) != {"", "100644"}):
            return f"(mode {self.modes[0] or 'none'})\n{before}", f"(mode {self.modes[1] or 'none'})\n{after}"
        return before, after


UNCHANGED = Edit(None, None)
