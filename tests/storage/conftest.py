import shutil

import pytest

from driftline.storage.sqlite import FILE_NAME
from driftline.storage.store import Store


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request):
    """None for SQLite."""
    if request.param == "sqlite":
        yield None
    else:
        postgres = request.getfixturevalue("postgres")
        yield (url := postgres.database(migrated=True))
        postgres.drop(url)


@pytest.fixture(scope="session")
def migrated_file(tmp_path_factory):
    """Copying it is quicker than migrating another."""
    Store.open(folder := tmp_path_factory.mktemp("migrated")).close()
    return folder / FILE_NAME


@pytest.fixture
def store(tmp_path, database_url, migrated_file):
    if database_url is None:
        (tmp_path / "data").mkdir(mode=0o700)
        shutil.copy(migrated_file, tmp_path / "data")
    with Store.open(tmp_path / "data", database_url) as opened:
        yield opened
