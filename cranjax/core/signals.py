"""Puts off Ctrl-C and SIGTERM until a safe moment."""

import contextlib
import signal
import threading
from collections.abc import Iterator


@contextlib.contextmanager
def stop_requests() -> Iterator[threading.Event]:
    """Inside this, those signals only set the event."""
    stop = threading.Event()
    with contextlib.ExitStack() as undo:
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGTERM, signal.SIGINT):
                undo.callback(signal.signal, number, signal.signal(number, lambda *_: stop.set()))
        yield stop
