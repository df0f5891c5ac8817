"""The process from which engines are forked."""

import errno
import select
import signal
from contextlib import closing
from functools import partial

import pytest

from driftline.cluster.local import fork_server
from driftline.cluster.local.fork_server import ForkServer
from tests.support.forks import ONLY_ONE_FORK


def test_an_engine_that_cannot_be_forked_costs_the_others_nothing(monkeypatch):
    monkeypatch.setattr(fork_server, "_MAIN", ONLY_ONE_FORK + fork_server._MAIN)
    wait_for_ever = partial(select.select, [], [])
    with closing(ForkServer(())) as forks:
        first = forks.fork(wait_for_ever, ())
        with pytest.raises(OSError, match="allocate memory") as failure:
            forks.fork(wait_for_ever, ())
        assert failure.value.errno == errno.ENOMEM
        assert forks.reap(first) == -signal.SIGKILL
