import signal

from repro.system.signals import signals_held, stop_signals


def test_a_signal_takes_effect_only_after_the_work():
    events = []
    usual = signal.signal(signal.SIGTERM, lambda *_: events.append("handled"))
    try:
        with signals_held() as received:
            signal.raise_signal(signal.SIGTERM)
            events.append(list(received))
    finally:
        signal.signal(signal.SIGTERM, usual)
    assert events == [[signal.SIGTERM], "handled"]


def test_a_signal_that_is_ignored_or_that_the_system_lacks_is_left_alone(monkeypatch):
    monkeypatch.delattr(signal, "SIGHUP", raising=False)  # as on Windows
    monkeypatch.setattr(
        signal, "getsignal", lambda n: signal.SIG_DFL if n == 15 else signal.SIG_IGN
    )
    assert stop_signals() == [signal.SIGTERM]
