"""Who may change a camera's serving state, and when."""

import threading

from driftline.analytics.tracker import Tracker
from driftline.camera.inbox import Corrections, Inbox, InstallHeads, TeacherLabels
from driftline.domain.results import Status
from driftline.execution.workers import HUNG_CHECKS
from tests.support.engines import NAME, camera, rung, running, until


def test_a_stage_gets_its_own_messages_in_order_and_a_successor_only_the_newest_model():
    inbox = Inbox()
    mine, other = inbox.open("type"), inbox.open("colour")
    old, new = (InstallHeads("type", None, version) for version in ("v1", "v2"))
    messages = [old, TeacherLabels("type", None, None, False), Corrections("type", ()), new]
    assert inbox.is_empty
    for message in messages:
        inbox.post(message)
    assert (list(mine), list(other), inbox.is_empty) == (messages, [], False)
    successor = inbox.open("type")
    inbox.post(messages[1])
    assert (list(mine), list(successor)) == (messages, [new, messages[2], messages[1]])


async def test_a_hung_worker_shares_no_state_with_its_replacement(learned_dir, monkeypatch):
    freed, update, calls = threading.Event(), Tracker.update, []

    def hang_once(tracker, *arguments):
        calls.append((tracker, threading.current_thread()))
        if len(calls) == 1:
            freed.wait()
        return update(tracker, *arguments)

    def tracks(results):
        return [each.track for result in results for each in result.objects]

    async with running(learned_dir, camera("sample:day?seed=0"), policy="frozen") as run:
        results = run.results[NAME]
        await until(lambda: tracks(results))
        monkeypatch.setattr(Tracker, "update", hang_once)
        try:
            await until(lambda: calls)
            for _ in range(HUNG_CHECKS):
                run.engine.dispatcher.revive()
            await until(lambda: any(result.status is Status.DROPPED for result in results))
            lost = next(result.frame for result in results if result.status is Status.DROPPED)
            await until(lambda: tracks(results[lost:]))
        finally:
            freed.set()
        (abandoned, thread), *_ = calls
        thread.join()
        count = len(results)
        await until(lambda: tracks(results[count:]))
    assert all(tracker is not abandoned for tracker, _ in calls[1:])
    assert min(tracks(results[lost:])) > max(tracks(results[:lost]))
    last = next(result for result in reversed(results) if result.objects)
    assert rung(results[0]) == rung(last) != "teacher"
    assert last.objects[0].attributes["type"].label != "unknown"
