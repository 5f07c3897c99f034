"""Shows what seats and tasks are doing: live on a terminal, and as plain lines in a log."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from .text import one_line

Progress = Callable[[str, str, bool], None]

# A log gets a line on how far the work has come only after this long without any.
_QUIET_SECONDS = 15


@contextmanager
def shown_progress() -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield _Log()
        return
    from rich.console import Console, Group
    from rich.live import Live
    from rich.spinner import Spinner
    from rich.text import Text

    console = Console(stderr=True)
    lock = threading.Lock()
    active = dict[str, Spinner]()
    with Live(console=console, transient=True, refresh_per_second=10) as live:

        def update(subject: str, state: str, is_last: bool) -> None:
            line = Text.assemble((one_line(subject), "bold"), f": {one_line(state)}")
            with lock:
                if is_last:
                    active.pop(subject, None)
                    console.print(line)
                else:
                    active.setdefault(subject, Spinner("dots")).update(text=line)
                live.update(Group(*active.values()))

        yield update


class _Log:
    def __init__(self) -> None:
        self._last_line = time.monotonic()

    def __call__(self, subject: str, state: str, is_last: bool) -> None:
        from telos.verifier.project import Tick

        if isinstance(state, Tick) and time.monotonic() - self._last_line < _QUIET_SECONDS:
            return
        self._last_line = time.monotonic()
        sys.stderr.write(one_line(f"{subject}: {state}") + "\n")
