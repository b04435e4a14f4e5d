"""Holding back Ctrl-C, SIGTERM and SIGHUP until the work in hand is safe."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

# Windows has no SIGHUP, and only Windows has SIGBREAK.
_NAMES = ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")


def stop_signals() -> list[signal.Signals]:
    """The signals that ask a program to stop, less those that it ignores, as under nohup."""
    known = [getattr(signal, name) for name in _NAMES if hasattr(signal, name)]
    return [number for number in known if signal.getsignal(number) not in (signal.SIG_IGN, None)]


@contextmanager
def signals_held() -> Iterator[list[int]]:
    """Give the list of signals that have come. The first takes its usual effect on leaving."""
    received: list[int] = []
    # Only the main thread is sent signals, or may handle them.
    on_main = threading.current_thread() is threading.main_thread()
    usual = {
        number: signal.signal(number, lambda number, _: received.append(number))
        for number in (stop_signals() if on_main else ())
    }
    try:
        yield received
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)
    if received:
        signal.raise_signal(received[0])
