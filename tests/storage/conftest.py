import pytest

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


@pytest.fixture
def store(tmp_path, database_url):
    with Store.open(tmp_path / "data", database_url) as opened:
        yield opened
