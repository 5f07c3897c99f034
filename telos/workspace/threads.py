"""Work done at the same time, in threads that Ctrl-C does not have to wait for."""

import threading
from collections.abc import Callable, Iterable
from typing import Generic, TypeVar

T = TypeVar("T")


class Background(Generic[T]):
    """Starts `work` at once."""

    def __init__(self, work: Callable[[], T]) -> None:
        self._error: BaseException | None = None
        self._thread = threading.Thread(target=self._run, args=(work,), daemon=True)
        self._thread.start()

    def _run(self, work: Callable[[], T]) -> None:
        try:
            self._value = work()
        except BaseException as error:
            self._error = error

    def wait(self) -> None:
        self._thread.join()

    def result(self) -> T:
        self.wait()
        if self._error:
            raise self._error
        return self._value


def together(works: Iterable[Callable[[], T]]) -> list[T]:
    """The results in order. All of the work ends before any error is raised."""
    started = [Background(work) for work in works]
    for background in started:
        background.wait()
    return [background.result() for background in started]
