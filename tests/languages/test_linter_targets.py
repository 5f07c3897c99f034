"""A linter reads the project's code, and not the packages that are installed beside it."""

import pytest

from telos.languages.linters import kept_to


@pytest.mark.parametrize(
    ("listed", "run"),
    [
        ("flake8", "flake8 ./setup.py ./src"),
        ("flake8 . --max-line-length 100", "flake8 --max-line-length 100 ./setup.py ./src"),
        ("flake8 ./src/shop", "flake8 ./src/shop"),
        ("ruff check .", "ruff check ."),
    ],
)
def test_a_tool_that_walks_every_folder_is_kept_to_the_project(listed, run):
    paths = ["README.md", "docs/index.md", "setup.py", "src/shop/cart.py"]
    assert list(kept_to(paths, listed.split())) == run.split()
