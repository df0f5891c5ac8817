import pytest

from driftline.config.manifests import load_manifest
from driftline.domain.errors import ConfigError
from driftline.domain.manifests import ClassifierManifest, DetectorManifest, InstanceGroup, Resource


def test_the_bundled_models_are_as_documented():
    assert load_manifest("detr-resnet-50") == DetectorManifest(
        "detr-resnet-50", "transformers", "facebook/detr-resnet-50", 640, serve="student"
    )
    assert load_manifest("resnet18") == ClassifierManifest("resnet18", "timm/resnet18.a1_in1k", 64)


def test_instance_groups_are_written_as_for_triton(write):
    text = """
kind: classifier
source: timm/resnet18.a1_in1k
max_batch_size: 4
instance_group:
  - count: 2
    kind: KIND_GPU
    gpus: [0, 2]
    rate_limiter:
      priority: 3
      resources: [{name: bus, count: 4, global: true}]
  - kind: KIND_CPU
  - kind: gpu
"""
    manifest = load_manifest(write("shared.yaml", text))
    bus = (Resource("bus", 4, is_global=True),)
    assert (manifest.name, manifest.max_batch) == ("shared", 4)
    assert manifest.instances == (
        InstanceGroup(2, "cuda:0", 3, bus),
        InstanceGroup(2, "cuda:2", 3, bus),
        InstanceGroup(device="cpu"),
        InstanceGroup(device="cuda"),
    )


def test_a_folder_beside_the_manifest_wins_over_a_hub_id(write):
    folder = write("acme/finder/config.json", "{}").parent
    assert load_manifest(write("m.yaml", "kind: detector\nsource: acme/finder")).source == str(
        folder
    )


def test_a_torchvision_model_may_bring_its_own_weights(write):
    weights = write("w.safetensors", b"")
    text = "{kind: detector, family: torchvision, source: ssd300_vgg16, weights: w.safetensors}"
    manifest = load_manifest(write("m.yaml", text))
    assert (manifest.source, manifest.weights) == ("ssd300_vgg16", str(weights))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("source: a/b", "'kind' is missing"),
        ("kind: detector, source: a/b, pixels: bgr", "only an ONNX file has this"),
        ("kind: detector, source: gone.onnx", "nothing to read at"),
        ("kind: classifier, source: ./gone", "nothing to read at"),
        ("kind: detector, source: a.onnx, backend: torch", "torch cannot run an ONNX file"),
        ("kind: detector, source: a/b, weights: w", "only the torchvision family"),
        ("kind: classifier, source: a/b, serve: direct", "only a detector's manifest"),
        ("kind: detector, source: a/b, size: 0", "size: this should be greater"),
        ("kind: detector, source: a/b, teacher: resnet18", "is no detector"),
        ("kind: detector, source: a/b, teacher: [a]", "must name a detector"),
        ("kind: detector, source: a/b, teacher: detr", "no bundled model"),
        ("kind: detector, source: a/b, instance_group: [{kind: cpu, gpus: [0]}]", "has no GPUs"),
    ],
)
def test_a_wrong_manifest_gets_one_clear_message(write, settings, message):
    with pytest.raises(ConfigError, match=message):
        load_manifest(write("m.yaml", f"{{{settings}}}"))


@pytest.mark.parametrize(
    "teacher", ["detr-resnet-50", "big.yaml", "{source: facebook/detr-resnet-50}"]
)
def test_a_teacher_is_named_as_any_model_is(write, teacher):
    write("big.yaml", "{source: facebook/detr-resnet-50, teacher: big.yaml}")
    manifest = load_manifest(
        write("m.yaml", f"{{kind: detector, source: a/b, teacher: {teacher}}}")
    )
    assert (manifest.teacher.source, manifest.teacher.teacher) == ("facebook/detr-resnet-50", None)
