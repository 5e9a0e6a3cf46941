"""Tasks for the executors' tests, in a module that workers import quickly."""

import os
import signal
import time

from blsspeller.errors import InputError


def square(number):
    return number * number


def own_pid(_):
    return os.getpid()


def refuse(line):
    raise InputError("no such species", "genes.fa", line)


def die(_):
    os.kill(os.getpid(), signal.SIGKILL)


def square_or_die_once(marker, number):
    if number == 5 and not marker.exists():
        marker.touch()
        die(number)
    return square(number)


def sign_in_and_sleep(folder, _):
    (folder / f"{os.getpid()}.pid").touch()
    time.sleep(600)
