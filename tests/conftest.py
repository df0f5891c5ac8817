import os

import pytest

import driftline  # noqa: F401  Switches telemetry off before a test can import a library.

_WAITING = ("media/", "alerts/", "outputs/")
"""These mostly wait. One worker runs them all, while the other two keep the cores busy."""
_ORDER = (
    "learning/test_learning.py",  # It makes `first_day`, which others would have to wait for.
    "browser/test_dashboard.py",
    *_WAITING,
    "browser/test_teaching.py",
    "cluster/",
    "cli/",
    "browser/",
    "engine/",
    "learning/",
    "camera/",
    "events/",
    "benchmarks/",
    "api/",
    "test_",
    "clips/",
    "inference/",
)
"""The longest start first, so that the workers end together. All the rest take seconds."""
_CORES = 2


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Files stay whole on one worker, since their tests share servers."""

    def place(item):
        path = item.nodeid.removeprefix("tests/")
        return next((n for n, start in enumerate(_ORDER) if path.startswith(start)), len(_ORDER))

    items.sort(key=place)
    for item in items:
        if not item.get_closest_marker("xdist_group"):
            waits = item.nodeid.removeprefix("tests/").startswith(_WAITING)
            group = "waiting" if waits else "-".join(item.path.parts[-2:])
            item.add_marker(pytest.mark.xdist_group(group))


@pytest.fixture(scope="session", autouse=True)
def two_cores():
    """Engines, their workers and admission all follow the cores, so every machine shows two.

    Each test process has its own pair where there are enough, and passes it on to what it starts.
    """
    if hasattr(os, "sched_setaffinity"):
        cores = sorted(os.sched_getaffinity(0))
        first = _CORES * int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
        os.sched_setaffinity(0, {cores[(first + n) % len(cores)] for n in range(_CORES)})


@pytest.fixture(scope="session")
def model_cache(tmp_path_factory, pytestconfig):
    """Converted and profiled models, for the data folders of one test process to share.

    The bundled ones are kept between runs. Delete `.pytest_cache` to have them converted again.
    """
    from tests.support.made_once import copy_converted_models
    from tests.support.shared_models import sharing_models
    from tests.support.shared_teacher import sharing_teacher

    folder = tmp_path_factory.mktemp("model-cache")
    copy_converted_models(pytestconfig.rootpath / ".pytest_cache" / "models", folder)
    with sharing_teacher(folder), sharing_models(folder):
        yield folder


@pytest.fixture
def data_dir(tmp_path, model_cache):
    """A data folder that has learned nothing."""
    folder = tmp_path / "data"
    folder.mkdir()
    (folder / "cache").symlink_to(model_cache)
    return folder


@pytest.fixture
def stated_admission(monkeypatch):
    """Admission judges as on one machine for all, whose every stage takes a millisecond."""
    from driftline.engine import admission
    from tests.support.engines import admit_at_stated_costs

    monkeypatch.setattr(admission, "admit", admit_at_stated_costs)


@pytest.fixture(scope="session")
def first_day(tmp_path_factory, model_cache, worker_id):
    """The camera `cam` learning `sample:day` from nothing until it settles: its folder and run."""
    from tests.support.made_once import copy_first_day

    own = tmp_path_factory.getbasetemp()
    of_this_run = own if worker_id == "master" else own.parent
    folder = tmp_path_factory.mktemp("first-day") / "data"
    return folder, copy_first_day(of_this_run / "learned-first-day", folder, model_cache)


@pytest.fixture
def learned_dir(first_day, tmp_path):
    """A copy of that folder."""
    from tests.support.engines import copy_of

    return copy_of(first_day[0], tmp_path / "learned")


@pytest.fixture(scope="session")
def postgres():
    """One private server for all tests. A test that stops it starts it again."""
    from tests.support.postgres import Postgres

    with Postgres() as server:
        yield server
