import os
import threading

import pytest

from analysis.studies.workers import Workers


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr("analysis.studies.workers.usable_cores", lambda: 2)


def test_short_work_stays_in_this_process():
    assert Workers(os.getpid).map(lambda pid, _: pid, range(3)) == 3 * [os.getpid()]


def test_a_tool_that_cannot_be_copied_works_here(monkeypatch, caplog):
    monkeypatch.setattr("analysis.studies.workers.WORTH_SECONDS", 0)
    lock = threading.Lock()
    assert Workers(lambda: lock).map(lambda _, task: 2 * task, range(4)) == [0, 2, 4, 6]
    assert caplog.text.count("Only one core is used") == 1
