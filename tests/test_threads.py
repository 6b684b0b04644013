import threading

import pytest

from smoothbands.compiled import threads


def test_no_task_starts_after_one_has_failed(monkeypatch):
    monkeypatch.setattr(threads, "available", lambda rows: 2)
    started, failed, caller = [], threading.Event(), threading.current_thread()

    def task():
        started.append(1)
        if threading.current_thread() is caller:
            raise KeyboardInterrupt
        failed.wait(10)

    with pytest.raises(KeyboardInterrupt):
        threads.together([task] * 20, 10**6)
    failed.set()
    assert threads.together([lambda k=k: k for k in range(50)], 10**6) == list(range(50))
    assert len(started) <= 2
