from driftline.config.camera_pipeline import camera_pipeline
from driftline.config.pipelines import load_pipeline
from driftline.domain.cameras import CameraSpec, Region
from driftline.domain.lessons import Lesson, LessonKind

OWNER = Lesson("owner", LessonKind.CLASSES, ("ours", "visitor"), "type", "truck")
GATE = Lesson("gate", LessonKind.STATES, ("open", "closed"))


def pipeline(name="general", **choices):
    return camera_pipeline(CameraSpec("cam", "sample", name, **choices))


def stages(pipeline):
    return [stage.name for stage in pipeline.stages]


def test_a_camera_that_looks_for_other_objects_keeps_what_identifies_its_models():
    written = load_pipeline("traffic")
    bin_ = Lesson("bin", LessonKind.OBJECT)
    chosen = pipeline("traffic", looks_for=("vehicle", "person", "kite"), lessons=(bin_,))
    assert chosen.detect.labels == ("vehicle", "person", "kite", "bin")
    assert chosen.detect.objects[-1].sources == ()
    assert chosen.detect.written == written.detect.objects
    assert (chosen.name, chosen.classifiers) == (written.name, written.classifiers)
    assert pipeline("traffic", lessons=(OWNER,)).detect == written.detect


def test_a_class_that_is_ticked_by_itself_leaves_its_group():
    animal, dog = pipeline(looks_for=("animal", "dog")).detect.objects
    assert dog.sources == ("dog",)
    assert "dog" not in animal.sources
    assert "cat" in animal.sources


def test_a_class_that_a_stage_tells_apart_stays_in_its_ticked_group():
    assert pipeline("traffic", looks_for=("vehicle", "car")).detect.labels == ("vehicle",)
    assert pipeline("traffic", looks_for=("car", "truck")).detect.labels == ("car", "truck")


def test_stages_rest_while_their_object_is_unticked():
    assert stages(pipeline(lessons=(OWNER,))) == ["detect", "type", "owner"]
    assert stages(pipeline(lessons=(OWNER,), looks_for=("person",))) == ["detect"]


def test_a_new_stage_sees_colour_and_a_files_stage_is_extended():
    vans = Lesson("type", LessonKind.CLASSES, ("van",), None, "vehicle")
    kinds, owner = pipeline("traffic", lessons=(OWNER, vans)).classifiers
    assert (kinds.classes, kinds.taught) == (("car", "truck", "bus", "van"), True)
    assert (owner.upstream, owner.select, owner.taught) == ("type", "truck", False)


def test_a_lessons_region_goes_to_its_stage_alone():
    regions = (Region("bay", (0, 0, 9, 9)), Region("door", (9, 9, 20, 20), lesson="gate"))
    bays, gate = pipeline("parking", regions=regions, lessons=(GATE,)).classifiers
    assert (bays.regions, gate.regions) == (("bay",), ("door",))
    assert stages(pipeline("people", lessons=(GATE,))) == ["detect"]
