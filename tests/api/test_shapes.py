"""Pictures of a camera whose pixels are not square."""

from driftline.media.pictures import decode_jpeg
from driftline.storage.blobs import new_key
from tests.support.clips import pattern_clip
from tests.support.events import event
from tests.support.waiting import eventually


def test_people_see_the_true_shape_and_models_learn_from_the_cameras_own(server, admin, add_camera):
    [media] = server.settings.media_folders
    pattern_clip(media / "wide.mp4", "320x360", options="-vf setsar=2")
    camera = add_camera(source="wide.mp4", paused=False, slo_ms=20_000)
    snapshot = eventually(lambda: admin.get(f"{camera['path']}/snapshot").content)
    assert decode_jpeg(snapshot).shape == (360, 640, 3)

    key = new_key("events", ".jpg")
    raised = event(camera=camera["name"], snapshot_key=key)
    server.store.events.save([raised], snapshots={key: snapshot})
    assert admin.put(f"/api/events/{raised.id}/correction", json={"label": "bus"}).is_success
    question = server.store.samples.answered(camera["name"])[0].question
    assert (question.width, question.height) == (320, 360)
    assert decode_jpeg(server.store.blobs.get(question.image_key)).shape == (360, 320, 3)
    assert question.box[2] == raised.box[2] * 320
