"""Hold Ctrl-C and SIGTERM back until the work in hand is safe."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def signals_held() -> Iterator[list[int]]:
    """Give the list of signals that have come. The first takes its usual effect on leaving."""
    received: list[int] = []
    # Only the main thread is sent signals, or may handle them.
    on_main = threading.current_thread() is threading.main_thread()
    usual = {
        number: signal.signal(number, lambda number, _: received.append(number))
        for number in ((signal.SIGINT, signal.SIGTERM) if on_main else ())
    }
    try:
        yield received
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)
    if received:
        signal.raise_signal(received[0])
