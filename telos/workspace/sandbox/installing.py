"""Runs a suite's `setup`, or finds its result in the cache, and gives that to a sandbox."""

import os
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cached_property, partial
from pathlib import Path

from msgspec.structs import replace

from telos.gate.errors import TelosError
from telos.merkle_dag.plan import Suite
from telos.workspace.git.objects import Objects
from telos.workspace.git.releases import Release, release_of
from telos.workspace.storage.cache import entry_name
from telos.workspace.storage.home import cache_folder

from . import setups
from .execute import backend
from .mounts import Mounts
from .needs import Recipe
from .network_settings import network_variables
from .sandbox import Sandbox

_NO_RECIPE = Recipe({}, {}, reads_tags=False)
_CAUSE_CHARS = 400
_Result = tuple[Path, setups.Installed]


class SetupFailed(Exception):
    """Carries what the setup printed. `unreachable` says why a source of packages could not be used, if that is why."""

    def __init__(self, output: str, unreachable: str = "") -> None:
        super().__init__(output)
        self.unreachable = unreachable


class Installing:
    """`bare` makes a sandbox of a tree with no setup. `trusted` is the base's tree."""

    def __init__(
        self,
        objects: Objects,
        mounts: Mounts,
        trusted: str,
        bare: Callable[[str, Suite], AbstractContextManager[Sandbox]],
    ) -> None:
        self._objects, self._mounts, self._trusted, self._bare = objects, mounts, trusted, bare
        # The commit whose nearest tag every sandbox of this command is shown.
        self.head = ""
        self.failed: dict[str, SetupFailed] = {}
        self._recipes: dict[tuple[str, ...], Recipe] = {}
        self._lock = threading.Lock()

    def recipe(self, tree: str, suite: Suite) -> Recipe:
        if not suite.setup:
            return _NO_RECIPE
        key = (tree, suite.setup, suite.cwd, suite.runner)
        with self._lock:
            if key not in self._recipes:
                self._recipes[key] = self._mounts.needs.recipe(suite, self._objects.files(tree))
            return self._recipes[key]

    def release(self, tree: str, suite: Suite) -> Release | None:
        if self.head and self.recipe(tree, suite).reads_tags:
            return self._release
        return None

    @cached_property
    def _release(self) -> Release | None:
        return release_of(self._objects.git, self.head)

    def key(self, tree: str, suite: Suite) -> str:
        """Trees with the same key install the same things."""
        tools = [str(path) for path in self._mounts.tools(suite).shown if not (path / "pyvenv.cfg").exists()]
        line = (suite.setup, suite.cwd, suite.env)
        return entry_name(line, str(self._mounts.root), tools, self.recipe(tree, suite), self.release(tree, suite))

    @contextmanager
    def given_to(self, sandbox: Sandbox, tree: str) -> Iterator[None]:
        if not backend.RELOCATES:
            with self._prepared(sandbox, tree) as env:
                self._run(sandbox, env)
            yield
            return
        with self._result(tree, sandbox.suite) as (result, installed):
            sandbox.install(result, installed)
            files = self._objects.files(tree)
            for path, text in self._mounts.needs.relabelled(
                result / "tree", self._mounts.root, installed.versions, files
            ):
                sandbox.cover(path, text)
            yield

    def install_base(self, suite: Suite) -> None:
        """Puts the result of the base's `setup` in the cache, unless it is there."""
        with self._result(self._trusted, suite):
            pass

    def _result(self, tree: str, suite: Suite) -> AbstractContextManager[_Result]:
        folder = cache_folder() / "setups" / self.key(tree, suite)
        # What other trees will share is made from the base, so that no change's code can plant anything in it.
        if tree != self._trusted and folder.name == self.key(self._trusted, suite):
            try:
                self.install_base(suite)
            except (SetupFailed, TelosError):
                folder = folder.with_name(f"{folder.name}-{tree}")
        return setups.cached(folder, self._objects, tree, partial(self._make, tree, suite))

    def _make(self, tree: str, suite: Suite, result: Path) -> setups.Installed:
        attempt = self.key(tree, suite) + tree
        if attempt in self.failed:
            raise self.failed[attempt]
        is_trusted = tree == self._trusted
        with self._bare(tree, suite) as sandbox, ExitStack() as stack:
            for folder in self._mounts.needs.downloads:
                stack.enter_context(sandbox.kept(folder, (suite.setup, suite.env), is_trusted=is_trusted))
            env = stack.enter_context(self._prepared(sandbox, tree))
            watch = setups.watch_reads(self._objects, tree, sandbox.tree)
            try:
                self._run(sandbox, env)
            except SetupFailed as error:
                self.failed[attempt] = error
                raise
            home = sandbox.folder / "home"
            installed = setups.collect(self._objects, tree, sandbox.tree, home, result, watch, is_trusted=is_trusted)
        if is_trusted and self.recipe(tree, suite).only_fetches:
            installed = replace(installed, read={})
        return replace(installed, versions=dict(self._mounts.needs.versions(self._objects.files(tree))))

    @contextmanager
    def _prepared(self, sandbox: Sandbox, tree: str) -> Iterator[dict[str, str]]:
        """Gives the sandbox its tools and its way to any private index, and yields the variables for its setup."""
        recipe = self.recipe(tree, sandbox.suite)
        indexes = self._mounts.needs.private_indexes(self._objects.files(self._trusted), sandbox.suite.cwd)
        if not indexes:
            yield network_variables() | self._with_tools(sandbox, recipe, str)
            return
        from .index_proxy import proxies_for

        with proxies_for(indexes) as proxies:
            for path in recipe.inputs:
                _rewrite(sandbox.tree.resolve() / path, proxies.rewritten)
            env = network_variables(proxies.rewritten) | self._with_tools(sandbox, recipe, proxies.rewritten)
            env["no_proxy"] = env["NO_PROXY"] = f"127.0.0.1,{env.get('no_proxy') or env.get('NO_PROXY', '')}"
            # A port is opened to a setup if one of its variables names it.
            yield env | {"TELOS_INDEXES": " ".join(proxies.addresses.values())}

    def _with_tools(self, sandbox: Sandbox, recipe: Recipe, rewritten: Callable[[str], str]) -> dict[str, str]:
        """The installers' scripts and telos's own tools come last on the PATH."""
        tools = sandbox.folder / "exchange/tools"
        tools.mkdir()
        for name, installer in recipe.installers.items():
            for file, text in {name: installer.script, **installer.lists}.items():
                (tools / file).write_text(rewritten(text))
            (tools / name).chmod(0o755)
        for name, program in self._mounts.needs.own_tools().items():
            (tools / name).symlink_to(sandbox.lend(program))
        search = sandbox.suite.env.get("PATH") or os.pathsep.join(sandbox.search)
        return {"PATH": f"{search}{os.pathsep}{sandbox.exchange}/tools"}

    def _run(self, sandbox: Sandbox, env: dict[str, str]) -> None:
        finished = sandbox.run(["/bin/sh", "-ec", sandbox.suite.setup], env, network=True)
        if finished.status or finished.stopped:
            output = f"{finished.output}\n{finished.stopped}".strip()
            raise SetupFailed(output, self._unreachable(output))

    def _unreachable(self, output: str) -> str:
        found = re.search(f"(?s)(?:{self._mounts.needs.unreachable}).{{0,{_CAUSE_CHARS}}}", output)
        if found is None:
            return ""
        return " ".join(found[0].split())


def _rewrite(file: Path, rewritten: Callable[[str], str]) -> None:
    """This process is not sandboxed, so it follows no link of the tree's."""
    if file.resolve() == file and file.is_file():
        text = file.read_bytes().decode(errors="surrogateescape")
        file.write_bytes(rewritten(text).encode(errors="surrogateescape"))
