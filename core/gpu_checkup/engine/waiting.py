"""Waiting for another thread without going deaf to Ctrl-C."""

import threading
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")

_LOOK_UP_SECONDS = 0.1


def result_of(future: Future[T]) -> T:
    """On Windows no signal ends a wait for a lock, and elsewhere not one that came just before it."""
    running = threading.Lock()  # asking the future each time, a Ctrl-C could leave its own lock held
    running.acquire()
    future.add_done_callback(lambda done: running.release())
    while not running.acquire(timeout=_LOOK_UP_SECONDS):
        pass
    return future.result()
