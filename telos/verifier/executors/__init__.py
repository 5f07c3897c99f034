"""Where test jobs run: small modules behind one protocol."""

from telos.gate.codes import Code
from telos.gate.errors import Invalid
from telos.workspace.extras import install_line, is_installed
from telos.workspace.sandbox.sandboxes import Sandboxes

from .local import Local
from .protocol import Executor


def executor_for(address: str | None, sandboxes: Sandboxes) -> Executor:
    """Connects to nothing: that waits for the first job."""
    if not address:
        return Local(sandboxes)
    from .addresses import checked_address

    address = checked_address(address)
    if not is_installed("dask"):
        raise Invalid(Code.USAGE, "--executor", ["the extra `dask` is not installed"], f"run `{install_line('dask')}`")
    from .cluster import Cluster

    return Cluster(address, sandboxes)
