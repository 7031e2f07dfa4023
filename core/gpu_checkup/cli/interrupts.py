"""Turning Ctrl-C and SIGTERM into a KeyboardInterrupt at a place where that is safe.

Python raises it wherever the main thread happens to be. In a finaliser it is printed and lost. In an import
it can leave the import lock held, or half a module, to the other threads, and a check imports while they run.
"""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

_IMPORT_MACHINERY = "<frozen importlib._bootstrap"


@contextmanager
def safe_interrupts() -> Iterator[None]:
    handlers = {number: signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGINT)}
    earlier_hook = sys.unraisablehook
    importing_us = _imports_around(sys._getframe())  # these last as long as we do

    def interrupt(number: int, frame: FrameType | None) -> None:
        imports = [each for each in _imports_around(frame) if each not in importing_us]
        if not imports:
            raise KeyboardInterrupt

        def raise_at_its_end(current: FrameType, event: str, result: object) -> None:
            if event == "return" and current is imports[-1]:
                raise KeyboardInterrupt  # which also removes this function

        sys.setprofile(raise_at_its_end)

    def interrupt_at_next_call(current: FrameType, event: str, result: object) -> None:
        if event == "call":
            interrupt(signal.SIGINT, current)

    def catch_lost(lost: "sys.UnraisableHookArgs") -> None:
        if lost.exc_type is KeyboardInterrupt:
            sys.setprofile(interrupt_at_next_call)
        else:
            earlier_hook(lost)

    sys.unraisablehook = catch_lost
    signal.signal(signal.SIGTERM, interrupt)
    if handlers[signal.SIGINT] is signal.default_int_handler:  # one that is ignored stays so
        signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    finally:
        sys.unraisablehook = earlier_hook
        for number, handler in handlers.items():
            if handler is not None:
                signal.signal(number, handler)


def _imports_around(frame: FrameType | None) -> list[FrameType]:
    """The outermost comes last."""
    imports = []
    while frame:
        if frame.f_code.co_filename.startswith(_IMPORT_MACHINERY):
            imports.append(frame)
        frame = frame.f_back
    return imports
