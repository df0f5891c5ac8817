import json

import pytest

from driftline.benchmarks import gpu
from driftline.domain.manifests import ClassifierManifest, DetectorManifest
from driftline.inference.cuda.devices import find_gpus

DETECTOR = DetectorManifest("detr", "transformers", "facebook/detr-resnet-50")
CLASSIFIER = ClassifierManifest("resnet18", "timm/resnet18.a1_in1k")


def test_without_a_gpu_nothing_is_claimed(tmp_path, monkeypatch):
    monkeypatch.setattr(gpu, "find_gpus", list)
    report = gpu.bench_gpu(DETECTOR, CLASSIFIER, tmp_path)
    assert (report["verified"], report["gpus"]) == (False, [])
    assert "no GPU" in report["method"]


@pytest.mark.gpu
@pytest.mark.skipif(not find_gpus(), reason="needs a CUDA device")
def test_the_default_models_pass_on_every_gpu_and_in_every_partition(tmp_path):
    report = json.loads(json.dumps(gpu.bench_gpu(DETECTOR, CLASSIFIER, tmp_path)))
    assert report["verified"]
    assert all("cuda" in card["detector"]["target"] for card in report["gpus"])
