"""Real architectures, shrunk and with seeded random weights, saved as a user would have them."""

import itertools
import json
from copy import deepcopy

import numpy as np
import onnx
import torch
from torch import nn

from driftline.domain.manifests import ClassifierManifest, DetectorManifest, InstanceGroup
from driftline.inference.backends.export import trace
from driftline.inference.trunks.crops import crop_boxes
from driftline.media.sample.scene import SampleScene

ON_CPU = (InstanceGroup(device="cpu"),)
RESNET = ClassifierManifest("resnet18", "timm/resnet18.a1_in1k", max_batch=4, instances=ON_CPU)
NAMES = "{0: 'cat', 1: 'patch', 2: 'dog'}"
LABELS = {0: "person", 1: "car", 2: "truck"}


def to_onnx(module, examples, *, dynamic_batch=False):
    return trace(deepcopy(module), examples, {0: "batch"} if dynamic_batch else {})


def sample_crops(count):
    """Vehicles of the sample camera in the order that they pass, and each one's class."""
    scene, crops, labels = SampleScene(0, "day"), [], []
    for time_s in itertools.count(0, 5):
        view = scene.render(time_s)
        crops += list(crop_boxes(view.rgb, view.truth.boxes, 64, 0.1))
        labels += [("car", "truck", "bus").index(kind) for kind in view.truth.classes]
        if len(crops) >= count:
            break
    return np.array(crops[:count]), np.array(labels[:count])


def hub_detector(folder, kind, size=96, **settings):
    import transformers

    torch.manual_seed(0)
    model = transformers.AutoModelForObjectDetection.from_config(_config(transformers, kind))
    # The usual small initial weights make every query the same, whatever the picture.
    for name, weight in model.named_parameters():
        if weight.ndim == 2 and "sampling_offsets" not in name:
            nn.init.normal_(weight, std=weight.shape[1] ** -0.5)
        elif weight.ndim == 4:
            nn.init.kaiming_normal_(weight, nonlinearity="linear")
    for module in model.modules():
        if isinstance(module, nn.BatchNorm2d):
            nn.init.ones_(module.weight)
    model.save_pretrained(folder)
    return DetectorManifest(kind, "transformers", str(folder), size, instances=ON_CPU, **settings)


def _config(transformers, kind):
    if kind == "yolos":
        return transformers.YolosConfig(
            id2label=LABELS,
            hidden_size=32,
            num_hidden_layers=2,
            num_attention_heads=2,
            intermediate_size=32,
            image_size=[96, 96],
            num_detection_tokens=10,
        )
    stages = {"out_features": ["stage2", "stage3", "stage4"], "hidden_sizes": [8, 16, 24, 32]}
    if kind == "d_fine":
        backbone = transformers.HGNetV2Config(
            stem_channels=[3, 8, 8],
            stage_in_channels=[8, 8, 16, 24],
            stage_mid_channels=[8] * 4,
            stage_out_channels=[8, 16, 24, 32],
            stage_num_blocks=[1] * 4,
            stage_numb_of_layers=[1] * 4,
            **stages,
        )
    else:
        backbone = transformers.RTDetrResNetConfig(embedding_size=8, depths=[1] * 4, **stages)
    return transformers.AutoConfig.for_model(
        kind,
        id2label=LABELS,
        backbone_config=backbone,
        encoder_in_channels=[16, 24, 32],
        encoder_hidden_dim=32,
        encoder_ffn_dim=32,
        d_model=32,
        decoder_in_channels=[32] * 3,
        decoder_ffn_dim=32,
        decoder_layers=2,
        num_queries=100,
    )


def timm_classifier(folder, architecture, size=64, arguments=None, **settings):
    import timm
    from safetensors.torch import save_file

    torch.manual_seed(0)
    model = timm.create_model(architecture, **(arguments or {}))
    folder.mkdir(exist_ok=True)
    save_file(model.state_dict(), folder / "model.safetensors")
    config = {"architecture": architecture, "pretrained_cfg": model.pretrained_cfg}
    (folder / "config.json").write_text(json.dumps(config | {"model_args": arguments or {}}))
    return ClassifierManifest(architecture, str(folder), size, **{"instances": ON_CPU} | settings)


class RedFinder(nn.Module):
    def __init__(self, layout, redness=0.5):
        super().__init__()
        self.layout = layout
        self.redness = redness

    def forward(self, pixels):
        red = (pixels[:, 0] - pixels[:, 1] > self.redness).float()
        columns, rows = red.amax(1), red.amax(2)
        x, y = ((line.cumsum(1) == 0).float().sum(1) for line in (columns, rows))
        width, height, one = columns.sum(1), rows.sum(1), torch.ones_like(x)
        centred = [x + width / 2, y + height / 2, width, height]
        values = {
            "v5": [*centred, one * 0.9, one * 0, one * 0.8, one * 0],
            "final": [x, y, x + width, y + height, one * 0.72, one],
        }.get(self.layout, [*centred, one * 0, one * 0.72, one * 0])
        anchors = torch.stack(values, 1)[:, None] * torch.eye(20)[0][:, None]
        return anchors.transpose(1, 2) if self.layout == "v8" else anchors


def yolo_file(folder, layout="v8", names=NAMES, free_axes=None, batch=1, finder=None):
    example = np.zeros((batch, 3, 128, 160), np.float32)
    model = onnx.load_from_string(trace(finder or RedFinder(layout), [example], free_axes or {}))
    onnx.helper.set_model_props(model, {"names": names})
    onnx.save(model, folder / "yolo.onnx")
    return DetectorManifest("yolo", "onnx", str(folder / "yolo.onnx"), 160, instances=ON_CPU)


def own_detector(folder, kind="patch"):
    model = f"{{family: onnx, source: '{yolo_file(folder).source}', size: 160}}"
    objects = f"{{{kind}: {{threshold: 0.5}}}}"
    path = folder / "own.yaml"
    path.write_text(f"stages: {{detect: {{kind: detect, model: {model}, objects: {objects}}}}}")
    return path
