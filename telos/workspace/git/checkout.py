"""Scratch checkouts: a tree's files with a one-commit `.git`, and no other history."""

import os
from collections.abc import Iterable
from pathlib import Path

from telos.gate.errors import Invalid
from telos.merkle_dag.tree import SUBMODULE

from .objects import Objects
from .repository import Git

PLAIN = [
    word
    for setting in ("core.autocrlf=false", "core.eol=lf", "core.sparseCheckout=false", "index.sparse=false",
                    "core.symlinks=true", "checkout.workers=0")
    for word in ("-c", setting)
]  # fmt: skip
_CONFIG = """\
[core]
\trepositoryformatversion = {version}
\tfilemode = true
[user]
\tname = telos
\temail = telos@localhost
"""
_FIXED_DATE = {"GIT_AUTHOR_DATE": "@946684800 +0000", "GIT_COMMITTER_DATE": "@946684800 +0000"}


def check_out(objects: Objects, tree: str, folder: Path) -> None:
    """Writes the tree to a new folder. Its `.git` is for the tests' use: git is never run on it from outside."""
    write_dot_git(objects, tree, folder, None)
    write_files(objects, tree, folder, folder / ".git/index")


def write_files(objects: Objects, tree: str, folder: Path, index: Path) -> None:
    _read_tree(objects.git, tree, folder, index)
    if ".gitmodules" in objects.folder(tree):
        _write_submodules(objects, tree, folder, index.with_name("submodule-index"))


def write_dot_git(objects: Objects, tree: str, folder: Path, only: Iterable[str] | None) -> None:
    """Writes a `.git` with one commit. It holds all of the tree's objects, or `only` these."""
    dot_git = folder / ".git"
    for name in ("objects/info", "refs/heads", "refs/tags"):
        (dot_git / name).mkdir(parents=True)
    variables = objects.git.reading_variables(dot_git / "objects") | _FIXED_DATE
    commit = objects.git.line("commit-tree", tree, "-m", "The tree under test", env=variables)
    write_pack(objects, dot_git / "objects", commit, only)
    config = _CONFIG.format(version=0)
    if len(commit) == 64:
        config = _CONFIG.format(version=1) + "[extensions]\n\tobjectformat = sha256\n"
    (dot_git / "config").write_text(config)
    (dot_git / "HEAD").write_text("ref: refs/heads/main\n")
    (dot_git / "refs/heads/main").write_text(commit + "\n")


def write_pack(objects: Objects, store: Path, top: str, only: Iterable[str] | None) -> None:
    (store / "pack").mkdir(parents=True, exist_ok=True)
    options = ["--quiet", "--window=0", "--compression=0"]
    if only is None:
        options.append("--revs")
    wanted = "".join(f"{name}\n" for name in (top, *(only or ()))).encode()
    command = ("-c", "pack.useBitmaps=false", "pack-objects", *options, str(store / "pack/pack"))
    objects.git.run(*command, stdin=wanted, env=objects.git.reading_variables(store))


def _read_tree(git: Git, tree: str, folder: Path, index: Path) -> None:
    variables = {"GIT_WORK_TREE": str(folder), "GIT_INDEX_FILE": str(index)}
    git.run(*PLAIN, "read-tree", "-u", "--reset", "--no-sparse-checkout", tree, env=variables)


def _write_submodules(objects: Objects, tree: str, folder: Path, index: Path) -> None:
    """Fills each submodule whose commit the user has already fetched. The others stay empty, as in a plain clone."""
    for path, item in objects.listing(tree).items():
        if item.mode != SUBMODULE:
            continue
        source = objects.git.root / path
        if not os.path.lexists(source / ".git") or source.resolve() != source:
            continue
        try:
            inner = Objects(Git.discover(source))
        except Invalid:
            continue
        try:
            if inner.info(item.object):
                _read_tree(inner.git, item.object, folder / path, index)
                index.unlink()
        finally:
            inner.close()
