"""Waiting for what another thread or process does."""

import time

LIMIT_S = 120


def eventually(condition, limit_s=LIMIT_S, every_s=0.05):
    """Wait until `condition()` is true, and return what it gave."""
    give_up = time.monotonic() + limit_s
    while not (result := condition()):
        assert time.monotonic() < give_up, "The condition never came true."
        time.sleep(every_s)
    return result


def after_learning(condition, limit_s=300):
    """For what takes a minute of both cores, and would take longer if asked for all the time."""
    return eventually(condition, limit_s, every_s=0.5)
