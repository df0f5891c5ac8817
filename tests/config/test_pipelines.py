import re
from pathlib import Path

import pytest

from driftline.config.manifests import load_manifest
from driftline.config.pipelines import bundled_pipelines, load_pipeline, pipeline_reference
from driftline.domain.errors import ConfigError
from driftline.domain.pipeline import REGIONS, ObjectSpec

VEHICLE = ObjectSpec("vehicle", ("car", "truck", "bus"), None)
PERSON = ObjectSpec("person", ("person",), None)
DETECT = "detect: {kind: detect, model: detr-resnet-50, objects: {pet: {classes: [cat, dog]}}}"


def classify(name, settings):
    return f"{name}: {{kind: classify, model: resnet18, {settings}}}"


def stages(*lines):
    return "stages:\n" + "".join(f"  {line}\n" for line in lines)


def test_the_bundled_pipelines_are_as_documented():
    found = {}
    for name in bundled_pipelines():
        pipeline = load_pipeline(name)
        found[pipeline.name] = (
            pipeline.detect and (pipeline.detect.name, pipeline.detect.objects),
            [(s.name, s.upstream, s.select, s.classes, s.taught) for s in pipeline.classifiers],
        )
    by_type = ("type", "detect", "vehicle", ("car", "truck", "bus"), True)
    by_role = ("role", "detect", "person", (), False)
    motorised = ("car", "truck", "bus", "motorcycle")
    animals = ("bird", "cat", "dog", "horse", "sheep", "cow", "bear", "zebra", "giraffe")
    general = (
        PERSON,
        ObjectSpec("vehicle", motorised, None),
        ObjectSpec("bicycle", ("bicycle",), None),
        ObjectSpec("animal", (*animals, "elephant"), None),
    )
    assert found == {
        "general": (("detect", general), [("type", "detect", "vehicle", motorised, True)]),
        "traffic": (("detect", (VEHICLE,)), [by_type]),
        "people": (("detect", (PERSON,)), []),
        "surveillance": (("detect", (VEHICLE, PERSON)), [by_type, by_role]),
        "parking": (None, [("occupancy", REGIONS, None, ("free", "occupied"), False)]),
    }


def test_a_threshold_is_a_number_or_auto_and_a_half_if_left_out(write):
    objects = "{cat: {threshold: 0.3}, dog: {threshold: Auto}, motorbike: }"
    model = "{source: a/b, classes: coco}"
    text = stages(f"detect: {{kind: detect, model: {model}, objects: {objects}}}")
    stage = load_pipeline(write("p.yaml", text)).detect
    assert [spec.threshold for spec in stage.objects] == [0.3, None, 0.5]
    assert (len(stage.model.classes), stage.model.is_size_given) == (80, False)


def test_an_unknown_name_lists_the_known():
    with pytest.raises(
        ConfigError, match=r"mean 'traffic'.*general, parking, people, surveillance, traffic"
    ):
        load_pipeline("trafic")


def test_a_reference_to_a_file_is_made_absolute(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert pipeline_reference("mine.yaml") == str(tmp_path / "mine.yaml")
    assert pipeline_reference("people") == "people"


def test_a_chain_is_put_in_running_order_and_taught_where_the_detector_knows_its_classes(write):
    text = stages(
        classify("leashed", "input: species, select: dog, classes: [yes, no]"),
        classify("species", "input: detect, classes: [cat, dog]"),
        DETECT,
    )
    pipeline = load_pipeline(write("pets.yaml", text))
    assert pipeline.name == "pets"
    assert [(stage.name, stage.classes, stage.taught) for stage in pipeline.classifiers] == [
        ("species", ("cat", "dog"), True),
        ("leashed", ("yes", "no"), False),
    ]


def test_the_teacher_can_be_turned_off(write):
    text = stages(DETECT, classify("species", "input: detect, classes: [cat, dog], teacher: no"))
    assert not load_pipeline(write("pets.yaml", text)).classifiers[0].taught


def test_a_model_may_be_inline_or_in_a_file_beside_the_pipeline(write):
    weights = write("models/yolo.onnx", b"")
    manifest = write("models/yolo.yaml", "kind: detector\nsource: yolo.onnx")
    text = stages(
        "detect: {kind: detect, model: ../models/yolo.yaml, objects: {person: }}",
        "hat: {kind: classify, input: detect, model: {source: timm/resnet10t.c3_in1k, size: 96}}",
    )
    detect, hat = load_pipeline(write("pipelines/site.yaml", text)).stages
    assert detect.model == load_manifest(manifest)
    assert detect.model.source == str(weights)
    assert (hat.model.source, hat.model.size) == ("timm/resnet10t.c3_in1k", 96)


MISTAKES = {
    "line 2: stages.a.input: the stages form a cycle: a -> b -> a": [
        classify("a", "input: b"),
        classify("b", "input: a"),
    ],
    "the stages form a cycle: a -> a": [classify("a", "input: a")],
    "line 3: stages.a.input: unknown input 'detcet'. Did you mean 'detect'?": [
        DETECT,
        classify("a", "input: detcet"),
    ],
    "line 3: stages.a: the key 'input' is missing": [DETECT, classify("a", "classes: [x]")],
    "gives no label 'pets'. Did you mean 'pet'?": [
        DETECT,
        classify("a", "input: detect, select: pets"),
    ],
    "line 3: stages.redetect: a pipeline has at most one detect stage": [DETECT, "re" + DETECT],
    "unknown key 'clases'. Did you mean 'classes'?": [classify("a", "clases: [x]")],
    "regions have no labels": [classify("a", "input: regions, select: x")],
    "kept for a camera's regions": [classify("regions", "input: regions")],
    "'x' is listed twice": [classify("a", "input: regions, classes: [x, x]")],
    "'unknown' is reserved": [classify("a", "input: regions, classes: [unknown]")],
    "a teacher needs a detect stage": [classify("a", "input: regions, classes: [x], teacher: on")],
    "only a detect stage has this": [classify("a", "input: regions, objects: {x: }")],
    "a detect stage needs 'objects'": ["a: {kind: detect, model: detr-resnet-50}"],
    "threshold: this should be less than 1": [
        DETECT.replace("classes: [cat, dog]", "threshold: 75")
    ],
    "needs a detector, and 'resnet18' is not": [DETECT.replace("detr-resnet-50", "resnet18")],
    "no bundled model 'detr-resnet50'. Did you mean": [DETECT.replace("resnet-50", "resnet50")],
    "gone.yaml: cannot read it": [DETECT.replace("detr-resnet-50", "gone.yaml")],
    "the model has no class 'dog'": [
        DETECT.replace("detr-resnet-50", "{source: a/b, classes: [cat]}")
    ],
    "the key 'stages' is missing": [],
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_wrong_graph_gets_one_clear_message(write, message):
    with pytest.raises(ConfigError, match=re.escape(message)):
        load_pipeline(write("mine.yaml", stages(*MISTAKES[message])))


def test_the_examples_in_the_manual_load(write):
    manual = (Path(__file__).parents[2] / "docs" / "pipelines.md").read_text()
    examples = re.findall(r"```yaml\n# (\S+)\n(.*?)```", manual, re.DOTALL)
    paths = {name: write(name, text) for name, text in examples}
    write("yard.onnx", b"")
    pipeline = load_pipeline(paths["yard.yaml"])
    assert pipeline.detect.model == load_manifest(paths["detector.yaml"])
    assert [stage.name for stage in pipeline.stages] == ["detect", "type", "load"]
