import tempfile

import pytest

from driftline.domain.errors import SourceError
from driftline.media.self_check import read_trial_clip
from driftline.media.video_picture import Scalers


def test_the_trial_clip_is_read_and_leaves_no_file(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    found = read_trial_clip()
    assert (found.codec, found.fps) == ("h264", pytest.approx(5))
    assert list(tmp_path.iterdir()) == []


def test_a_picture_in_the_wrong_colours_fails_the_trial(monkeypatch):
    to_rgb = Scalers.to_rgb
    monkeypatch.setattr(Scalers, "to_rgb", lambda *arguments: to_rgb(*arguments)[..., ::-1])
    with pytest.raises(SourceError, match="came out wrong"):
        read_trial_clip()
