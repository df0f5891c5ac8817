from typer.testing import CliRunner

from driftline.cli.main import app
from driftline.domain.cameras import CameraSpec
from driftline.storage.store import Store


def said(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout


def test_a_running_site_is_backed_up_checked_and_moved_to_postgresql(tmp_path, postgres):
    camera, url = CameraSpec("gate", "sample", "traffic"), postgres.database()
    with Store.open(tmp_path / "data") as store:
        store.cameras.save(camera)
        assert "Wrote" in said("backup", tmp_path, "--data-dir", store.data_dir)
    (file,) = tmp_path.glob("driftline-*.tar")
    assert "is whole" in said("restore", file, "--check", "--database-url", url)
    assert "into PostgreSQL" in said("restore", file, "--database-url", url)
    with Store.open(tmp_path / "new", url) as store:
        assert store.cameras.list() == [camera]
