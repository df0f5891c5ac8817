"""Builds the detector that a manifest describes."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from driftline.domain.errors import ModelError
from driftline.domain.manifests import DetectorManifest
from driftline.inference.backends.interface import Target
from driftline.inference.backends.registry import available_backends
from driftline.inference.conversion import Conversion, cached_facts, convert, exported, graph_path
from driftline.inference.detectors.codecs import MAX_ENLARGEMENT, Codec, QueryCodec, queries_agree
from driftline.inference.detectors.compiled import CompiledDetector
from driftline.inference.detectors.hub_config import class_names, is_plain_detr
from driftline.inference.detectors.interface import Detector
from driftline.inference.detectors.tuning import TunableDetector
from driftline.inference.detectors.yolo import YoloCodec, anchors_agree, inspect_yolo
from driftline.inference.hub import fetch
from driftline.inference.network import INT8, Network
from driftline.inference.patterns import dead_leaves
from driftline.inference.placement import place, trials_path
from driftline.inference.profiler import cost_ms
from driftline.inference.sources import locate

if TYPE_CHECKING:
    from driftline.inference.detectors.hub_model import HubModel
    from driftline.inference.detectors.torchvision_model import TorchvisionModel

_GRAPH = "detector"
_BEAR_INT8 = ("facebook/detr-resnet-50",)
"""With ranges from made-up patterns alone, these agree with floats as well as with a camera's."""
_SAG = ("facebook/detr-resnet-50",)
# Enough to run every layer, where a whole frame would delay the first answer by seconds.
_SMALL_PROBE = (1, 128, 160)


def load_detector(
    manifest: DetectorManifest,
    cache_dir: Path,
    *,
    callers: int = 1,
    isolate: bool = True,
    at_once: bool = False,
) -> Detector:
    """Fetch, convert and profile the detector, or take all that from `cache_dir`.

    `callers` is how many threads must be able to detect at the same moment. With `isolate`,
    any tracing is done in a child process, and this one imports torch only if it is to run it.
    `at_once` moves a model that is known to bear it to int8 now, before it has seen a camera.
    """
    source, entry = locate(manifest, cache_dir)
    if manifest.family == "onnx":
        codec, network = _prepare_yolo(manifest, entry)
    else:
        codec, network = _prepare_queries(manifest, source, entry, isolate)
    agrees = anchors_agree if manifest.family == "onnx" else queries_agree
    placement = place(manifest, [network], agrees, callers)
    allowed = (manifest.backend,) if manifest.backend else available_backends()
    if placement.target.device == "cpu" and network.onnx and INT8.backend in allowed:
        record = trials_path(manifest, network)
        detector = TunableDetector(codec, placement, network, record, callers)
        detector.tunable &= manifest.precision != "f32"
        if at_once and manifest.source in _BEAR_INT8:
            detector.tune_unseen()
        return detector
    return CompiledDetector(codec, placement.runners[-1], placement.target, placement.trials)


def load_torch_detector(manifest: DetectorManifest) -> Detector:
    """The detector in plain torch on the CPU: the yardstick for speed and for agreement."""
    from driftline.inference.backends.pytorch import TorchRunner

    if manifest.family == "onnx":
        raise ModelError(
            f"Model {manifest.name} is an ONNX file, which torch cannot run. "
            "Choose a transformers or torchvision model."
        )
    model = _module(manifest)
    sags = manifest.source in _SAG
    codec = QueryCodec(
        model.classes, manifest.size, model.takes_any_shape(), manifest.max_batch, sags
    )
    return CompiledDetector(codec, TorchRunner(model), Target("torch"))


def _prepare_yolo(manifest: DetectorManifest, entry: Path) -> tuple[Codec, Network]:
    recipe = partial(inspect_yolo, manifest)
    facts = cached_facts(entry) or convert(manifest.name, recipe, entry, isolate=False)
    shape = tuple(facts["shape"]) if facts["shape"] else None
    batch = manifest.max_batch if facts["batched"] else 1
    codec = YoloCodec(
        tuple(facts["classes"]), manifest.size, shape, facts["dtype"], facts["layout"], batch
    )
    side = manifest.size * MAX_ENLARGEMENT
    return codec, Network(_GRAPH, entry, Path(manifest.source), None, (batch, 3, side, side))


def _prepare_queries(
    manifest: DetectorManifest, source: Path | None, entry: Path, isolate: bool
) -> tuple[Codec, Network]:
    module = cache(partial(_module, manifest))

    def make() -> Any:
        if manifest.family == "torchvision" or source is None:
            return convert(manifest.name, partial(_try_in_torch, module), entry, isolate=False)
        if is_plain_detr(source):
            return convert(manifest.name, partial(_write_detr, source), entry, isolate=False)
        recipe = partial(_trace_hub_model, source, manifest.size)
        return convert(manifest.name, recipe, entry, isolate=isolate)

    facts = cached_facts(entry) or make()
    batch = manifest.max_batch if facts["batched"] else 1
    sags = manifest.source in _SAG
    codec = QueryCodec(tuple(facts["classes"]), manifest.size, facts["flexible"], batch, sags)
    side = manifest.size * MAX_ENLARGEMENT
    return codec, Network(_GRAPH, entry, exported(entry, _GRAPH), module, (batch, side, side, 3))


def _module(manifest: DetectorManifest) -> "HubModel | TorchvisionModel":
    source = fetch(manifest, checksums=False)
    if manifest.family == "torchvision" or source is None:
        from driftline.inference.detectors.torchvision_model import TorchvisionModel

        return TorchvisionModel(manifest)
    from driftline.inference.detectors.hub_model import HubModel

    return HubModel(source)


def _try_in_torch(module: "Callable[[], HubModel | TorchvisionModel]", draft: Path) -> Conversion:
    from driftline.inference.backends.pytorch import TorchRunner

    reference = TorchRunner(module())
    pixels = dead_leaves(*_SMALL_PROBE)
    facts = {"classes": module().classes, "flexible": True, "batched": True}
    return Conversion(facts, pixels, reference(pixels), cost_ms(lambda: reference(pixels)))


def _write_detr(folder: Path, draft: Path) -> Conversion:
    from driftline.inference.backends.onnx_runtime import OnnxRuntimeRunner
    from driftline.inference.detectors.detr_graph import write_detr_graph

    path = graph_path(draft, _GRAPH)
    pixels = dead_leaves(*_SMALL_PROBE)
    write_detr_graph(folder, path)
    facts = {"classes": class_names(folder), "flexible": True, "batched": True}
    return Conversion(facts, pixels, OnnxRuntimeRunner(path, optimise=False)(pixels), None)


def _trace_hub_model(folder: Path, size: int, draft: Path) -> Conversion:
    from driftline.inference.detectors.hub_model import convert_hub_model

    return convert_hub_model(folder, size, graph_path(draft, _GRAPH))
