import os

import pytest

from driftline.domain.errors import StorageError
from driftline.inference import cache
from driftline.inference.cache import drafting, entry_for, keep_if_whole
from tests.support.damage import HARMS, harm


def test_an_entry_changes_with_the_files_the_settings_the_libraries_and_the_cpu(
    tmp_path, monkeypatch
):
    weights = tmp_path / "model.onnx"
    weights.write_text("a")

    def entry(size=640):
        return entry_for(tmp_path / "cache", "model", weights, size)

    entries = [entry(), entry(320)]
    assert entry() == entries[0]
    weights.write_text("ab")
    entries.append(entry())
    monkeypatch.setattr(cache.metadata, "version", lambda _: "0.0")
    entries.append(entry())
    monkeypatch.setattr(cache.platform, "machine", lambda: "other")
    assert len({*entries, entry()}) == 5


def test_a_name_cannot_lead_out_of_the_cache(tmp_path):
    assert entry_for(tmp_path, "../../up", None).resolve().parent == tmp_path.resolve()


def test_a_failed_draft_leaves_nothing(tmp_path):
    with pytest.raises(ZeroDivisionError), drafting(tmp_path / "entry") as draft:
        (draft / "half").write_text(str(1 / 0))
    assert list(tmp_path.iterdir()) == []


def test_of_two_writers_the_first_to_finish_wins_whole(tmp_path):
    with drafting(tmp_path / "entry") as slow:
        (slow / "slow").touch()
        with drafting(tmp_path / "entry") as quick:
            (quick / "quick").touch()
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["checksums.json", "entry", "quick"]


@pytest.mark.parametrize("how", HARMS)
@pytest.mark.parametrize("name", ["weights", "checksums.json"])
def test_an_entry_with_a_damaged_file_is_deleted_and_the_log_names_it(tmp_path, caplog, name, how):
    entry = tmp_path / "entry"
    with drafting(entry) as draft:
        (draft / "weights").write_bytes(b"weights" * 1000)
    assert keep_if_whole(entry)
    harm(entry / name, how)
    assert not keep_if_whole(entry)
    assert list(tmp_path.iterdir()) == []
    assert str(entry) in caplog.text


def test_the_draft_of_a_killed_process_is_cleared_later(tmp_path):
    (abandoned := tmp_path / ".draft-old").mkdir()
    os.utime(abandoned, (0, 0))
    with drafting(tmp_path / "entry"):
        assert not abandoned.exists()


def test_a_cache_that_cannot_be_written_says_so(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(StorageError, match="model cache"), drafting(tmp_path / "file" / "entry"):
        pass
