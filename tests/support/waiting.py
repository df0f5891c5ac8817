"""Waiting for what another thread or process does."""

import time

LIMIT_S = 120
_SHORTEST_PAUSE_S = 0.05
_LONGEST_PAUSE_S = 0.25
_PAUSE_SHARE = 0.05
"""Of the wait so far. Asking a server takes CPU time from the very work that is waited for."""


def eventually(condition, limit_s=LIMIT_S, every_s=None):
    """Wait until `condition()` is true, and return what it gave."""
    start_s = time.monotonic()
    while not (result := condition()):
        waited_s = time.monotonic() - start_s
        assert waited_s < limit_s, "The condition never came true."
        pause_s = min(max(waited_s * _PAUSE_SHARE, _SHORTEST_PAUSE_S), _LONGEST_PAUSE_S)
        time.sleep(every_s or pause_s)
    return result


def after_learning(condition, limit_s=300):
    """For what takes a minute of both cores, and would take longer if asked for all the time."""
    return eventually(condition, limit_s, every_s=0.5)
