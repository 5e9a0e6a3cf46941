"""The program that a worker of the local pool runs."""

import os
import pickle
import sys
import threading
import traceback
from multiprocessing.connection import Connection


def serve(descriptor: int) -> None:
    """Answer each (function, task) with (result, exception), until the parent goes."""
    threading.Thread(target=_end_with_parent, daemon=True).start()
    parent = Connection(descriptor)
    try:
        while True:
            parent.send_bytes(_answer(parent.recv_bytes()))
    except (EOFError, OSError):
        os._exit(0)


def _answer(request: bytes) -> bytes:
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
