"""The three ways to stop: refused, could not tell, and wrong input. Anything else is our bug."""

from .codes import Code


class TelosError(Exception):
    """Carries a finding's code, its cause and what to do about it."""

    def __init__(self, code: Code, message: str, remedy: str) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.remedy = remedy


class Refused(TelosError):
    """The change or its evidence is at fault."""


class Unavailable(TelosError):
    """We could not tell. This never counts against the work."""


class Interrupted(KeyboardInterrupt):
    """Ctrl-C stopped a run that can be taken up again."""

    def __init__(self, run: str) -> None:
        super().__init__(run)
        self.run = run


class Invalid(TelosError):
    """Wrong usage, or a file that does not fit its format. `problems` lists every fault found."""

    def __init__(self, code: Code, source: str, problems: list[str], remedy: str) -> None:
        shown = "; ".join(problems[:20])
        if len(problems) > 20:
            shown += f"; and {len(problems) - 20} more"
        super().__init__(code, f"{source}: {shown}", remedy)
        self.problems = problems
