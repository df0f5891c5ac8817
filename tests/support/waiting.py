"""Waiting for what another thread or process does."""

import time

LIMIT_S = 120


def eventually(condition, limit_s=LIMIT_S):
    """Wait until `condition()` is true, and return what it gave."""
    give_up = time.monotonic() + limit_s
    while not (result := condition()):
        assert time.monotonic() < give_up, "The condition never came true."
        time.sleep(0.05)
    return result
