"""Builds the detector that a manifest describes."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from driftline.domain.errors import ModelError
from driftline.domain.manifests import DetectorManifest
from driftline.domain.score_scales import SIGMOID, SOFTMAX
from driftline.inference.backends.interface import Target
from driftline.inference.backends.registry import available_backends
from driftline.inference.conversion import Conversion, cached_facts, convert, exported, graph_path
from driftline.inference.detectors.codecs import MAX_ENLARGEMENT, Codec, QueryCodec, queries_agree
from driftline.inference.detectors.compiled import CompiledDetector
from driftline.inference.detectors.hub_config import (
    InputSize,
    class_names,
    input_size,
    is_plain_detr,
)
from driftline.inference.detectors.interface import Detector
from driftline.inference.detectors.onnx_files.codec import OnnxCodec
from driftline.inference.detectors.tuning import TunableDetector
from driftline.inference.hub import fetch
from driftline.inference.network import INT8, Network
from driftline.inference.patterns import dead_leaves
from driftline.inference.placement import place, trials_path
from driftline.inference.profiler import Agreement, cost_ms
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
    codec: Codec
    agrees: Agreement = queries_agree
    if manifest.family == "onnx":
        codec, network = _prepare_file(manifest, entry)
        agrees = codec.agrees
    else:
        codec, network = _prepare_queries(manifest, source, entry, isolate)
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
    source = fetch(manifest, checksums=False) if manifest.family == "transformers" else None
    size = input_size(manifest, source) if source else InputSize(manifest.size)
    facts = {"classes": model.classes, "softmax": model.has_softmax, "size": size, "batched": True}
    codec = _query_codec(manifest, facts | {"flexible": not size.shape and model.takes_any_shape()})
    return CompiledDetector(codec, TorchRunner(model), Target("torch"))


def _prepare_file(manifest: DetectorManifest, entry: Path) -> tuple[OnnxCodec, Network]:
    facts = cached_facts(entry) or convert(
        manifest.name, partial(_inspect_file, manifest), entry, isolate=False
    )
    codec = OnnxCodec.from_facts(facts)
    codec = replace(codec, max_batch=min(codec.max_batch, manifest.max_batch))
    path = exported(entry, _GRAPH) or Path(manifest.source)
    side = manifest.size * MAX_ENLARGEMENT
    return codec, Network(_GRAPH, entry, path, None, (codec.max_batch, 3, side, side))


def _prepare_queries(
    manifest: DetectorManifest, source: Path | None, entry: Path, isolate: bool
) -> tuple[Codec, Network]:
    module = cache(partial(_module, manifest))

    def make() -> Any:
        if manifest.family == "torchvision" or source is None:
            recipe = partial(_try_in_torch, module, InputSize(manifest.size))
            return convert(manifest.name, recipe, entry, isolate=False)
        size = input_size(manifest, source)
        if is_plain_detr(source):
            return convert(manifest.name, partial(_write_detr, source, size), entry, isolate=False)
        recipe = partial(_trace_hub_model, source, size)
        return convert(manifest.name, recipe, entry, isolate=isolate)

    codec = _query_codec(manifest, cached_facts(entry) or make())
    side = codec.size * MAX_ENLARGEMENT
    largest = (codec.max_batch, side, side, 3)
    return codec, Network(_GRAPH, entry, exported(entry, _GRAPH), module, largest)


def _query_codec(manifest: DetectorManifest, facts: Mapping[str, Any]) -> QueryCodec:
    size, shape = facts["size"]
    return QueryCodec(
        tuple(facts["classes"]),
        size,
        facts["flexible"],
        max_batch=manifest.max_batch if facts["batched"] else 1,
        sags=manifest.source in _SAG,
        scale=SOFTMAX if facts["softmax"] else SIGMOID,
        shape=shape and tuple(shape),
    )


def _module(manifest: DetectorManifest) -> "HubModel | TorchvisionModel":
    source = fetch(manifest, checksums=False)
    if manifest.family == "torchvision" or source is None:
        from driftline.inference.detectors.torchvision_model import TorchvisionModel

        return TorchvisionModel(manifest)
    from driftline.inference.detectors.hub_model import HubModel

    return HubModel(source)


def _try_in_torch(
    module: "Callable[[], HubModel | TorchvisionModel]", size: InputSize, draft: Path
) -> Conversion:
    from driftline.inference.backends.pytorch import TorchRunner

    reference = TorchRunner(module())
    pixels = dead_leaves(*_SMALL_PROBE)
    facts = {"classes": module().classes, "flexible": True, "batched": True}
    facts |= {"softmax": module().has_softmax, "size": size}
    return Conversion(facts, pixels, reference(pixels), cost_ms(lambda: reference(pixels)))


def _write_detr(folder: Path, size: InputSize, draft: Path) -> Conversion:
    from driftline.inference.backends.onnx_runtime import OnnxRuntimeRunner
    from driftline.inference.detectors.detr_graph import write_detr_graph

    path = graph_path(draft, _GRAPH)
    pixels = dead_leaves(*_SMALL_PROBE)
    write_detr_graph(folder, path)
    facts = {"classes": class_names(folder), "flexible": not size.shape, "batched": True}
    facts |= {"softmax": True, "size": size}
    return Conversion(facts, pixels, OnnxRuntimeRunner(path, optimise=False)(pixels), None)


def _inspect_file(manifest: DetectorManifest, draft: Path) -> Conversion:
    from driftline.inference.detectors.onnx_files.inspection import inspect_file

    return inspect_file(manifest, graph_path(draft, _GRAPH))


def _trace_hub_model(folder: Path, size: InputSize, draft: Path) -> Conversion:
    from driftline.inference.detectors.hub_model import convert_hub_model

    return convert_hub_model(folder, size, graph_path(draft, _GRAPH))
