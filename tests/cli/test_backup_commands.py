from typer.testing import CliRunner

from driftline.cli.main import app
from driftline.domain.cameras import CameraSpec
from driftline.storage.store import Store
from tests.support.questions import question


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


def test_every_command_names_a_missing_file_and_only_the_check_fails(tmp_path):
    with Store.open(tmp_path / "data") as store:
        store.samples.add(question(image_key="frames/lost.jpg"))
    file = str(tmp_path / "site.tar")
    results = [
        CliRunner().invoke(app, arguments)
        for arguments in (
            ["backup", file, "--data-dir", str(store.data_dir)],
            ["restore", file, "--check"],
            ["restore", file, "--data-dir", str(tmp_path / "new")],
        )
    ]
    assert [result.exit_code for result in results] == [0, 1, 0]
    for result in results:
        assert "blobs/frames/lost.jpg: a picture of sample 1 of camera 'gate'" in result.stdout
        assert "is whole" not in result.stdout
