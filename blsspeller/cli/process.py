"""How a command behaves as a process: its messages on stderr, and its answer to signals."""

import logging
import os
import signal
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import click

INTERRUPTED = 130
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_GRACE_SECONDS = 1.2


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        erase_bar = "\r\x1b[K" if sys.stderr.isatty() else ""
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        click.echo(erase_bar + prefix + record.getMessage(), err=True)


@contextmanager
def messages_on_stderr() -> Iterator[None]:
    logger, handler = logging.getLogger("blsspeller"), _Messages()
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)


@contextmanager
def prompt_stop() -> Iterator[None]:
    """Make SIGTERM act as Ctrl-C does, and end the process if it is slow to obey either.

    Python runs a handler only between bytecodes, which inside a kernel may be minutes away. But it
    writes the signal's number to the wake-up socket at once, and a thread can wait on that.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    receiver, sender = socket.socketpair()
    sender.setblocking(False)
    ended = threading.Event()
    threading.Thread(target=_enforce_stop, args=(receiver, ended), daemon=True).start()
    old_socket = signal.set_wakeup_fd(sender.fileno())
    old_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, old_handler)
        signal.set_wakeup_fd(old_socket)
        ended.set()
        sender.close()


def _enforce_stop(signals: socket.socket, ended: threading.Event) -> None:
    with signals:
        while number := signals.recv(1):
            if number[0] in _STOP_SIGNALS and not ended.wait(_GRACE_SECONDS):
                try:
                    click.echo("Interrupted.", err=True)
                finally:
                    os._exit(INTERRUPTED)
