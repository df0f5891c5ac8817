import asyncio

import pytest

import driftline  # noqa: F401  Switches telemetry off before a test can import a library.


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Files stay whole on one worker. Those that need `first_day` share one, and start first."""
    learned = {item.path for item in items if "first_day" in item.fixturenames}
    items.sort(key=lambda item: item.path not in learned)
    for item in items:
        group = "learned" if item.path in learned else "-".join(item.path.parts[-2:])
        item.add_marker(pytest.mark.xdist_group(group))


@pytest.fixture(scope="session")
def model_cache(tmp_path_factory):
    """Converted and profiled models, for data folders to share. The first user fills it."""
    from tests.support.shared_teacher import sharing_teacher

    folder = tmp_path_factory.mktemp("model-cache")
    with sharing_teacher(folder):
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
def first_day(tmp_path_factory, model_cache):
    """The camera `cam` learning `sample:day` from nothing until it settles: its folder and run."""
    from tests.support.engines import camera, running, until

    folder = tmp_path_factory.mktemp("first-day")
    (folder / "cache").symlink_to(model_cache)

    async def learn():
        async with running(folder, camera("sample:day?seed=0"), realtime=False) as run:
            await until(lambda: run.is_trusted and run.is_settled)
            count = len(run.results["cam"])
            # A few unlucky labels may have begun another episode meanwhile.
            await until(lambda: len(run.results["cam"]) >= count + 100 and run.is_settled)
        return run

    return folder, asyncio.run(learn())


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
