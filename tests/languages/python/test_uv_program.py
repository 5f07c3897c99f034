"""Finding telos's own uv."""

import subprocess
import sys

# The first thread is held while it loads the interpreter's settings, and the second comes in meanwhile.
AT_ONCE = """
import sysconfig, time
from concurrent.futures import ThreadPoolExecutor
from telos.languages.python.uv_program import uv_program

load = sysconfig._init_posix
sysconfig._init_posix = lambda settings: time.sleep(0.1) or load(settings)
with ThreadPoolExecutor(2) as pool:
    first, second = pool.map(lambda _: uv_program(), range(2))
assert first == second
"""


def test_two_setups_that_start_at_once_both_find_it():
    subprocess.run([sys.executable, "-c", AT_ONCE], check=True)
