from types import SimpleNamespace

import pytest

from driftline.camera.guidance import Guidance
from driftline.domain.cameras import CameraSpec
from driftline.domain.results import FrameResult, Status
from driftline.engine.options import Options
from driftline.engine.reader_link import ReaderLink

TRUSTED = SimpleNamespace(is_trusted=True, guidance=Guidance())


@pytest.mark.parametrize("late_work", [TRUSTED, None], ids=["analysed", "the last result stood"])
async def test_no_frame_is_kept_waiting_for_a_minute_after_a_late_one(late_work):
    spec = CameraSpec("yard", "sample", "traffic")
    link = ReaderLink(spec, Options(serving=True), print, print, None)

    def may_wait_after(time_s, status, work):
        link.note(FrameResult("yard", 0, time_s, status, 1.0, 640, 360), work)
        return link.reader.patience.is_quick

    assert may_wait_after(0, Status.ON_TIME, TRUSTED)
    assert not may_wait_after(1, Status.LATE, late_work)
    assert not may_wait_after(60, Status.ON_TIME, TRUSTED)
    assert may_wait_after(62, Status.ON_TIME, TRUSTED)
