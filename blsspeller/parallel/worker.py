"""What a worker does with a task, and the main loop of a worker of the local pool."""

import os
import pickle
import sys
import threading
import traceback
from collections.abc import Callable
from typing import Any


def serve(descriptor: int) -> None:
    """Answer requests until the parent goes."""
    from multiprocessing.connection import Connection  # only workers need it

    threading.Thread(target=_end_with_parent, daemon=True).start()
    parent = Connection(descriptor)
    try:
        while True:
            parent.send_bytes(answer(parent.recv_bytes()))
    except (EOFError, OSError):
        os._exit(0)


def pack_request(function: Callable[[Any], object], task: object) -> bytes:
    return pickle.dumps((function, task), pickle.HIGHEST_PROTOCOL)


def unpack_reply(reply: bytes) -> Any:
    """The task's result. If it raised an exception, so does this."""
    result, error = pickle.loads(reply)
    if error is not None:
        raise error
    return result


def answer(request: bytes) -> bytes:
    try:
        function, task = pickle.loads(request)
        del request
        return pickle.dumps((function(task), None), pickle.HIGHEST_PROTOCOL)
    except Exception as error:
        error.add_note(f"In a worker:\n{traceback.format_exc()}")
        return pickle.dumps((None, error))


def _end_with_parent() -> None:
    """Only the parent holds the other end of stdin, so it closes however the parent ends."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)
