"""Hands what one run added to its caches on to later runs of the very same files, within one command."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from telos.workspace.storage.home import copy_whole

from .sandbox import Sandbox

# Where `overlay.py` keeps what is written to each cache, from the sandbox's control folder.
_LAYERS = "layers-*/upper"


@contextmanager
def handed_on(sandbox: Sandbox, folder: Path) -> Iterator[None]:
    """The first run that ends leaves its layers in `folder`, and each later one starts with a copy of them."""
    control = sandbox.folder / "control"
    for layer in folder.glob(_LAYERS):
        own = control / layer.relative_to(folder)
        own.parent.mkdir()
        copy_whole(layer, own)
    yield
    for layer in list(control.glob(_LAYERS)):
        kept = folder / layer.relative_to(control)
        with suppress(OSError):
            kept.parent.mkdir(parents=True)
            layer.rename(kept)
