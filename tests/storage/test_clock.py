"""Retention on a machine whose clock goes wrong. Only this process's view of time is changed."""

import time

import pytest

from driftline.domain.errors import NotFoundError
from driftline.domain.events import EventFilter
from driftline.domain.history import FrameStats
from driftline.domain.results import Status
from driftline.storage import site_clock
from driftline.storage.event_pruning import EventPruning
from driftline.storage.retention import Retention, RetentionLimits
from driftline.storage.tokens import Role
from tests.support.stored import DAY, add_events, add_sample, everything_in

HOUR, YEAR = 3600, 365 * DAY
KEEP_DAYS = 0.5
on_one_database = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


class Machine:
    """A server's retention, with a date that can be set and time that passes at once."""

    def __init__(self, store, monkeypatch):
        self.store, self.date, self._steady_s = store, time.time(), 0.0
        monkeypatch.setattr(time, "time", lambda: self.date)
        monkeypatch.setattr(site_clock, "steady_s", lambda: self._steady_s)
        self.start()

    def start(self, keep_days=KEEP_DAYS, **limits):
        self._retention = Retention(self.store, RetentionLimits(keep_days, **limits))
        self.tidy()

    def tidy(self):
        self._retention.tidy(self.date)

    def jump(self, seconds):
        self.date += seconds
        self.tidy()

    def sleep(self, seconds):
        self.date += seconds
        self._steady_s += seconds

    def run(self, seconds):
        for _ in range(seconds // 600):
            self.sleep(600)
            self.store.clock.tick(self.date)
        self.sleep(seconds % 600)
        self.tidy()

    def restart(self, later_s, **limits):
        self.date += later_s
        self.start(**limits)

    def record(self, ago_s=0):
        """An event, a question and a chart's point. Returns a check of whether they are there."""
        at, store = self.date - ago_s, self.store
        (event,) = add_events(store, [at])
        sample = add_sample(store, at)
        store.history.add([FrameStats("gate", at, {Status.ON_TIME: 1}, 1, 2, 3)])

        def is_kept():
            found = {
                exists(store.events.with_snapshot, event),
                exists(store.samples.get, sample.id),
            }
            (kept,) = found | {bool(store.history.frames("gate", at, at))}
            return kept

        return is_kept

    @property
    def status(self):
        return self.store.health.status()


def exists(get, key):
    try:
        return bool(get(key))
    except NotFoundError:
        return False


def records_in(store):
    return {name: rows for name, rows in everything_in(store).items() if name != "clock_periods"}


@pytest.fixture
def machine(store, monkeypatch):
    return Machine(store, monkeypatch)


@pytest.fixture(params=["ahead", "1970"])
def fault_s(request):
    return 2 * YEAR if request.param == "ahead" else 1000 - time.time()


@pytest.mark.parametrize("how", ["jump", "restart"])
@on_one_database
def test_a_brief_fault_costs_nothing_and_is_reported_while_it_lasts(machine, fault_s, how, caplog):
    machine.record(ago_s=11 * HOUR)
    before = records_in(machine.store)

    getattr(machine, how)(fault_s)
    machine.run(14)

    assert records_in(machine.store) == before
    status = machine.status
    assert (status.state, status.clock_jump_s) == ("warning", pytest.approx(fault_s))
    assert caplog.messages == [status.problem]
    assert ("730 days ahead" if fault_s > 0 else "days back") in status.problem
    machine.jump(-fault_s)
    assert records_in(machine.store) == before
    assert (machine.status.state, machine.status.clock_jump_s) == ("ok", None)


def test_records_with_a_wrong_date_are_kept_as_long_as_any_other(machine, fault_s):
    machine.jump(fault_s)
    machine.run(600)
    misdated = machine.record()
    machine.run(600)
    machine.jump(-fault_s)
    machine.run(HOUR)
    later = machine.record()

    machine.run(10 * HOUR)
    assert misdated()
    machine.run(HOUR + 1200)
    assert (misdated(), later()) == (False, True)


@on_one_database
def test_through_a_lasting_jump_and_a_restart_records_go_at_their_real_age(machine, fault_s):
    old = machine.record()
    machine.run(10 * HOUR)
    new = machine.record()
    machine.jump(fault_s)
    during = machine.record()
    machine.run(HOUR)
    machine.restart(60)
    assert (old(), machine.status.state) == (True, "warning")

    machine.run(2 * HOUR)
    assert (old(), new(), during()) == (False, True, True)
    machine.run(22 * HOUR)
    assert (new(), during(), machine.status.state) == (False, False, "ok")
    assert sum(total.count for total in machine.store.events.counts.totals(EventFilter())) == 3


def test_after_weeks_switched_off_pruning_goes_on_and_a_person_can_hasten_it(machine):
    old, new = machine.record(ago_s=11 * HOUR), machine.record()
    machine.restart(21 * DAY)
    assert "21 days ahead while Driftline was not running" in machine.status.problem
    machine.run(2 * HOUR)
    assert (old(), new()) == (False, True)

    machine.store.clock.confirm()
    fresh = machine.record()
    machine.restart(10)

    assert (new(), fresh(), machine.status.state) == (False, True, "ok")


@pytest.mark.parametrize("how", ["restart", "sleep"])
@on_one_database
def test_a_weekend_off_is_no_fault_and_counts_after_an_hour(machine, how):
    machine.start(keep_days=30)
    old = machine.record(ago_s=29 * DAY)
    machine.restart(2 * DAY, keep_days=30) if how == "restart" else machine.sleep(2 * DAY)
    machine.tidy()
    assert (old(), machine.status.state) == (True, "ok")
    machine.run(HOUR)
    assert not old()


@on_one_database
def test_a_machine_that_boots_in_1970_twice_is_well_once_its_clock_is_set(machine):
    kept, right = machine.record(), machine.date
    for _ in range(2):
        machine.restart(-machine.date)
        machine.run(2 * HOUR)
    machine.jump(right + 4 * HOUR - machine.date)
    assert (kept(), machine.status.state) == (True, "ok")


@on_one_database
def test_a_clock_that_flaps_does_not_make_it_forget_the_past(machine, monkeypatch):
    monkeypatch.setattr(site_clock, "_MOST_PERIODS", 4)
    kept = machine.record()
    machine.run(HOUR)
    for way in [1, -1] * 6 + [1]:
        machine.jump(way * 2 * YEAR)
        machine.run(1)
    assert kept()
    assert len(machine.store.clock.periods) <= 6


@on_one_database
def test_the_quota_works_through_a_fault_and_still_takes_the_oldest(machine, fault_s):
    store = machine.store
    times = [machine.date - 9000 + 100 * number for number in range(60)]
    events = add_events(store, times, snapshot_bytes=100_000)
    machine.restart(fault_s, quota_gb=0.005)
    pictured = [exists(store.events.with_snapshot, event) for event in events]
    assert (pictured == sorted(pictured), 20 < sum(pictured) < 50) == (True, True)

    add_events(store, [machine.date + number for number in range(60)], snapshot_bytes=100_000)
    machine.run(600)
    machine.jump(-fault_s)
    add_events(store, [machine.date + number for number in range(20)], snapshot_bytes=100_000)
    machine.run(HOUR)
    assert (machine.status.used_bytes <= 5e6, machine.status.removed["events"]) == (True, 0)


def test_a_blob_that_waits_for_its_row_is_no_stray_after_a_jump(machine):
    machine.store.blobs.put("frames/new.jpg", b"Its row comes next.")
    machine.jump(2 * YEAR)
    assert machine.store.blobs.list() == ["frames/new.jpg"]
    machine.run(HOUR)
    assert machine.store.blobs.list() == []


@on_one_database
def test_a_jump_in_the_middle_of_a_removal_ends_it(machine, monkeypatch):
    drop_events, misdated = EventPruning.drop_events, []

    def drop_and_jump(*arguments):
        count = drop_events(*arguments)
        if count and not misdated:
            machine.date = 1000
            misdated.append(machine.record())
        return count

    add_events(machine.store, [machine.date - DAY])
    monkeypatch.setattr(EventPruning, "drop_events", drop_and_jump)
    machine.start()
    machine.run(600)
    assert misdated[0]()


def test_counts_go_after_400_days_even_when_events_are_kept_for_ever(machine):
    add_events(machine.store, [machine.date - days * DAY for days in (402, 399)])
    machine.start(keep_days=0)
    machine.jump(2 * YEAR)
    assert [total.count for total in machine.store.events.counts.totals(EventFilter())] == [1]


def test_a_login_during_a_jump_ends_no_other_session(store, monkeypatch):
    machine = Machine(store, monkeypatch)
    wall = store.tokens.verify(store.tokens.create("wall", Role.VIEWER))
    cookie = store.tokens.open_session("wall", machine.date, DAY)
    machine.jump(2 * YEAR)
    store.tokens.open_session("wall", machine.date, DAY)
    machine.jump(-2 * YEAR)
    assert store.tokens.verify_session(cookie, machine.date) == wall
