"""Where test jobs run: small modules behind one protocol."""

from importlib.util import find_spec

from telos.gate.codes import Code
from telos.gate.errors import Invalid
from telos.workspace.sandbox.sandboxes import Sandboxes

from .local import Local
from .protocol import Executor


def executor_for(address: str | None, sandboxes: Sandboxes) -> Executor:
    """Connects to nothing: that waits for the first job."""
    if not address:
        return Local(sandboxes)
    from .addresses import checked_address

    address = checked_address(address)
    if find_spec("distributed") is None:
        raise Invalid(
            Code.USAGE, "--executor", ["Dask is not installed"], "install telos with its extra: telos-gate[dask]"
        )
    from .cluster import Cluster

    return Cluster(address, sandboxes)
