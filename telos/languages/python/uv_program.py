"""Finds the uv that comes with telos."""

import threading
from pathlib import Path

from uv import find_uv_bin

_FINDING = threading.Lock()


def uv_program() -> Path:
    """It reads `sysconfig`, which in Python 3.11 gives None to one thread while another is still loading it."""
    with _FINDING:
        return Path(find_uv_bin())
