"""Says which sources may keep what Cargo compiled from them for the base. Cargo itself looks only at their times."""

import posixpath
from collections import defaultdict

from telos.languages.manifests import at, read
from telos.workspace.git.objects import Files
from telos.workspace.sandbox.kept_builds import Inputs, SourceGroup
from telos.workspace.storage.cache import entry_name

from .packages import MANIFEST, all_folders, package_around

_VENDORED = ".cargo-checksum.json"


def inputs_of(files: Files) -> Inputs:
    """A macro may read any data without telling Cargo, and a build script any file at all."""
    listing = files.objects.listing(files.tree)
    packages = all_folders(files)
    sources: dict[str, list[str]] = defaultdict(list)
    unwatched, data = {}, {}
    for path, item in listing.items():
        package = package_around(path, packages)
        # Cargo never looks at the files of a vendored crate again, nor at where its settings take a crate from.
        if posixpath.join(package, _VENDORED) in listing or "/.cargo/" in f"/{path}":
            unwatched[path] = item.object
        elif path.endswith(".rs") and item.mode != "120000":
            sources[package].append(path)
        else:
            data[path] = item.object
    shared = entry_name(data, sorted(path for paths in sources.values() for path in paths))
    parts = []
    for package, paths in sources.items():
        content = [listing[path].object for path in paths]
        if posixpath.join(package, "build.rs") in listing or at(read(files, package, MANIFEST), "package", "build"):
            content = [files.tree]
        parts.append(SourceGroup(entry_name(package, shared, content), paths))
    parts.append(SourceGroup(shared, list(data)))
    return Inputs(entry_name(unwatched), parts)
