"""The only module that talks to Dask.

It calls the scheduler directly, because `distributed.Client` unpickles whatever a worker returns or raises.
"""

import asyncio
import pickle
from typing import Any

import msgspec
from distributed.core import rpc
from distributed.security import Security

from telos.gate.codes import Code
from telos.gate.errors import Invalid, Unavailable

from .messages import Message, WorkerReply
from .remote_worker import serve

_CONNECT_SECONDS = 10
_LIST_SECONDS = 30


class Lost(Exception):
    """A worker gave no usable reply."""


class _Worker(msgspec.Struct):
    nthreads: int


class _Identity(msgspec.Struct):
    workers: dict[str, _Worker]


class Scheduler:
    def __init__(self, address: str) -> None:
        self.address = address
        self._security = {}
        if address.startswith("tls://"):
            self._security = _tls()

    def workers(self) -> dict[str, int]:
        """The number of threads at each worker's address."""
        identity = self._call("identity", _LIST_SECONDS, n_workers=-1)
        try:
            return {name: worker.nthreads for name, worker in msgspec.convert(identity, _Identity).workers.items()}
        except msgspec.ValidationError as error:
            raise self._unavailable(error) from None

    def ask(self, worker: str, message: Message, seconds: float) -> WorkerReply:
        call = {"op": "run", "function": pickle.dumps(serve), "args": pickle.dumps((msgspec.msgpack.encode(message),))}
        try:
            answer = self._call("broadcast", seconds, msg=call, workers=[worker], on_error="ignore").get(worker)
        except Unavailable as error:
            raise Lost(error.message) from None
        if answer is None:
            raise Lost("it went away")
        if answer.get("status") != "OK":
            raise Lost(str(answer.get("exception_text"))[:300])
        try:
            # Dask sends bytes as they are, so the frames are the reply and nothing needs deserializing.
            return msgspec.msgpack.decode(b"".join(answer["result"].frames), type=WorkerReply)
        except (msgspec.MsgspecError, AttributeError, KeyError) as error:
            raise Lost(f"its reply is malformed: {error}") from None

    def _call(self, name: str, seconds: float, **arguments: object) -> Any:
        async def call() -> Any:
            remote: Any = rpc
            options = {"deserialize": False, "timeout": _CONNECT_SECONDS, "connection_args": self._security}
            async with asyncio.timeout(seconds), remote(self.address, **options) as scheduler:
                return await getattr(scheduler, name)(**arguments)

        try:
            return asyncio.run(call())
        # Dask raises a bare Exception for whatever went wrong at the other end.
        except Exception as error:
            raise self._unavailable(error) from None

    def _unavailable(self, error: Exception) -> Unavailable:
        cause = f"no answer through the scheduler at {self.address}: {str(error)[:300] or 'the time ran out'}"
        return Unavailable(
            Code.TESTS_UNAVAILABLE, cause, "check that `dask scheduler` runs there, and its certificates"
        )


def _tls() -> dict[str, Any]:
    remedy = "set DASK_DISTRIBUTED__COMM__TLS__CA_FILE, and the same with CLIENT__CERT and CLIENT__KEY for CA_FILE"
    security: Any = Security
    try:
        arguments: dict[str, Any] = security(require_encryption=True).get_connection_args("client")
    except (OSError, ValueError) as error:
        raise Invalid(Code.USAGE, "--executor", [f"the TLS files cannot be used: {error}"], remedy) from None
    if arguments["ssl_context"] is None:
        raise Invalid(Code.USAGE, "--executor", ["TLS needs an authority and a client's certificate"], remedy)
    return arguments
