"""The worker's side of the pipe: take a job, run it, answer, and die with the parent."""

import os
import queue
import signal
import sys
import threading
from typing import IO, Any

import cloudpickle

from gengap.executors.protocol import Failure

_HEADER_BYTES = 8


def write_message(pipe: IO[bytes], message: bytes) -> None:
    """Send one message, its length first."""
    pipe.write(len(message).to_bytes(_HEADER_BYTES, "big") + message)
    pipe.flush()


def read_message(pipe: IO[bytes]) -> bytes | None:
    """The next message, or None once the other side is gone, even if it went in mid-message."""
    header = pipe.read(_HEADER_BYTES)
    if len(header) < _HEADER_BYTES:
        return None
    size = int.from_bytes(header, "big")
    message = pipe.read(size)
    return message if len(message) == size else None


def main() -> None:
    """Take the initializer, then serve `(function, job)` requests one at a time, until the parent closes the pipe."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    requests, replies = _take_standard_streams()
    inbox: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(requests, inbox), daemon=True).start()
    pending: bytes | None = inbox.get()
    while True:
        request = inbox.get()
        try:
            if pending is not None and (initializer := cloudpickle.loads(pending)) is not None:
                initializer()
            pending = None
            # Unpacked only now, because unpacking imports the function's module, and the initializer comes first.
            function, job = cloudpickle.loads(request)
            result: Any = function(job)
            reply = cloudpickle.dumps(result)
        except BaseException as error:  # A job that calls sys.exit has failed; the worker has not.
            reply = cloudpickle.dumps(Failure.from_exception(error))
        sys.stdout.flush()
        sys.stderr.flush()
        try:
            write_message(replies, reply)
        except OSError:
            _die()


def _take_standard_streams() -> tuple[IO[bytes], IO[bytes]]:
    """Keep the pipes to ourselves, so that a job that prints or asks for input cannot garble a message."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    return requests, replies


def _listen(requests: IO[bytes], inbox: "queue.SimpleQueue[bytes]") -> None:
    # The system closes the parent's end of the pipe however the parent dies, kill -9 included.
    while (request := read_message(requests)) is not None:
        inbox.put(request)
    _die()


def _die() -> None:
    if os.name == "posix" and os.getpgrp() == os.getpid():
        os.killpg(os.getpid(), signal.SIGKILL)  # With any process that a job started.
    os._exit(1)
