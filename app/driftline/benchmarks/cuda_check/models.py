"""Real architectures with seeded random weights, put on the card as the engine puts its own."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path

import torch
import transformers
from torch import Tensor, nn

from driftline.benchmarks.cuda_check.sizes import Sizes
from driftline.benchmarks.cuda_check.views import CROPPED, STUDENT_SIZE
from driftline.domain.manifests import ClassifierManifest, DetectorManifest, InstanceGroup
from driftline.inference.backends.interface import Array, Runner, Target
from driftline.inference.backends.pytorch import TorchRunner, as_tensor, as_tensors
from driftline.inference.cuda.driver import Gpu
from driftline.inference.cuda.selection import place_on_gpus
from driftline.inference.cuda.torch_runner import TorchGpuRunner
from driftline.inference.detectors.codecs import QueryCodec, queries_agree
from driftline.inference.detectors.compiled import CompiledDetector
from driftline.inference.detectors.hub_model import HubModel
from driftline.inference.hub import Manifest
from driftline.inference.network import Network
from driftline.inference.patterns import dead_leaves
from driftline.inference.profiler import Agreement, Placement, ProbeBatch, outputs_close
from driftline.inference.student import StudentNet
from driftline.inference.student_runner import Student
from driftline.inference.trunks.trunk import Trunk

_CLASSES = 91  # COCO's.
_PROBE_PX = (128, 160)
_TORCH = Target("torch")


@dataclass(frozen=True, slots=True, eq=False)
class SharedModels:
    detector: CompiledDetector
    trunk: Trunk


class SeededModels:
    """One detector and one trunk, which can be run in two ways."""

    def __init__(self, sizes: Sizes, folder: Path) -> None:
        self._folder = folder
        transformers.logging.disable_progress_bar()
        _randomised(lambda: _detr(sizes)).save_pretrained(folder)  # type: ignore[operator]
        self._detector = HubModel(folder)
        self._trunk = _randomised(lambda: _PooledResNet(sizes))
        self._features = 512 // sizes.narrowing
        self._crops_batched = sizes.frames_batched * len(CROPPED)
        self._codec = QueryCodec(
            self._detector.classes, sizes.detector_px, True, sizes.frames_batched
        )

    def on_card(self, gpu: Gpu) -> SharedModels:
        """Through the engine's self-test. Raises `ModelError` if one fails it."""
        here = (InstanceGroup(device=gpu.device),)
        manifest = DetectorManifest(
            "detector",
            "transformers",
            str(self._folder),
            instances=here,
            precision="f32" if gpu.is_stand_in else None,
        )
        pictures = dead_leaves(1, *_PROBE_PX)
        detector = self._place(manifest, self._detector, pictures, queries_agree, gpu)
        classifier = ClassifierManifest("trunk", "", instances=here, precision=manifest.precision)
        crops = dead_leaves(len(CROPPED), classifier.size, classifier.size)
        trunk = self._place(classifier, self._trunk, crops, outputs_close, gpu)
        return self._assembled(detector, trunk)

    def in_plain_torch(self, device: torch.device) -> SharedModels:
        modules = self._detector, self._trunk
        return self._assembled(*(Placement(_TORCH, (plain(x, device),), ()) for x in modules))

    def _assembled(self, detector: Placement, trunk: Placement) -> SharedModels:
        manifest = ClassifierManifest("trunk", "", max_batch=self._crops_batched)
        return SharedModels(
            CompiledDetector(self._codec, detector.runners[0], detector.target, detector.trials),
            Trunk(manifest, [self._features], [], trunk),
        )

    def _place(
        self, manifest: Manifest, module: nn.Module, inputs: Array, agrees: Agreement, gpu: Gpu
    ) -> Placement:
        def build(network: Network, gpu: Gpu, target: Target) -> TorchGpuRunner:
            # The engine learns that it may capture from an export to ONNX, which needs `onnx`.
            return TorchGpuRunner(module, gpu, target.precision, capture=True, name=network.name)

        on_cpu = Placement(_TORCH, (TorchRunner(module),), ())
        entry = self._folder / manifest.name
        network = Network(manifest.name, entry, None, lambda: module, inputs.shape)
        probe = ProbeBatch([inputs], on_cpu.runners[0](inputs), agrees)
        return place_on_gpus(manifest, [network], probe, [gpu], lambda: on_cpu, build)


def plain(module: nn.Module, device: torch.device) -> Runner:
    """As a short script would run it: in f32, with no CUDA graph, pinning or partition."""
    module = deepcopy(module).eval().to(device)

    def run(*inputs: Array) -> list[Array]:
        with torch.inference_mode():
            outputs = module(*(as_tensor(array).to(device) for array in inputs))
            return [output.cpu().numpy() for output in as_tensors(outputs)]

    return run


def random_student(seed: int) -> Student:
    """It sees objects everywhere, and other ones for each seed."""
    seeded = torch.Generator().manual_seed(seed)
    weights = StudentNet(1).state_dict()
    for kernel in (value for value in weights.values() if value.ndim == 4):
        kernel += 0.03 * torch.randn(kernel.shape, generator=seeded)
    weights["head.bias"][0] = 1
    return Student(weights, STUDENT_SIZE)


class _PooledResNet(nn.Module):
    """From N × size × size × 3 bytes to features, like a trunk's last exit."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        self.model = transformers.ResNetModel(_resnet(sizes, "basic", 64, [2, 2, 2, 2]))

    def forward(self, crops: Tensor) -> Tensor:
        pixels = (crops.float().permute(0, 3, 1, 2) - 110) / 64
        features: Tensor = self.model(pixels).last_hidden_state.float().mean((2, 3))
        return features


def _detr(sizes: Sizes) -> nn.Module:
    layers = 6 if sizes.is_deep else 1
    config = transformers.DetrConfig(
        backbone_config=_resnet(sizes, "bottleneck", 256, [3, 4, 6, 3]),
        num_labels=_CLASSES,
        d_model=256 // sizes.narrowing,
        encoder_layers=layers,
        decoder_layers=layers,
        encoder_ffn_dim=2048 // sizes.narrowing,
        decoder_ffn_dim=2048 // sizes.narrowing,
    )
    model: nn.Module = transformers.DetrForObjectDetection(config)
    return model


def _resnet(sizes: Sizes, layer_type: str, width: int, depths: list[int]) -> object:
    """transformers' own, since timm may be missing."""
    return transformers.ResNetConfig(
        layer_type=layer_type,
        embedding_size=64 // sizes.narrowing,
        hidden_sizes=[(width << stage) // sizes.narrowing for stage in range(len(depths))],
        depths=depths if sizes.is_deep else [1] * len(depths),
        out_features=["stage4"],
    )


def _randomised(build: Callable[[], nn.Module]) -> nn.Module:
    """The usual initial weights give one answer whatever the picture, or overflow FP16."""
    torch.manual_seed(0)
    module = build()
    for weight in module.parameters():
        if weight.ndim > 1:
            nn.init.kaiming_normal_(weight, nonlinearity="linear")
    return module.eval()
