import pytest

from repro.system.progress import Progress


@pytest.mark.parametrize("show", [True, False])
def test_a_log_gets_a_line_now_and_then_with_the_time_left(capsys, monkeypatch, show):
    now = 0
    monkeypatch.setattr("repro.system.progress.time.monotonic", lambda: now)
    with Progress("Work", show) as bar:
        for now in (0, 10, 20, 30):
            bar.update(now / 80, "busy")
    assert capsys.readouterr().err == "Work: 25%, busy, 0:01:00 left\n" * show
