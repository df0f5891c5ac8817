import threading

import pytest

from driftline.concurrency.tasks import in_thread


async def test_work_runs_off_the_event_loop():
    assert await in_thread(threading.get_ident) != threading.get_ident()


async def test_work_is_still_done_when_python_starts_no_more_threads(monkeypatch):
    def refuse(_):
        raise RuntimeError("can't create new thread at interpreter shutdown")

    with monkeypatch.context() as patch:
        patch.setattr(threading.Thread, "start", refuse)
        assert await in_thread(int, "12") == 12
        with pytest.raises(ValueError, match="twelve"):
            await in_thread(int, "twelve")
