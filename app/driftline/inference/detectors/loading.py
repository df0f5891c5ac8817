"""Builds the detector that a manifest describes."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from driftline.domain.manifests import DetectorManifest
from driftline.inference.backends.interface import Target
from driftline.inference.cache import entry_for
from driftline.inference.conversion import Conversion, convert, graph_path
from driftline.inference.detectors.codecs import QueryCodec, queries_agree
from driftline.inference.detectors.compiled import CompiledDetector
from driftline.inference.detectors.interface import Detector
from driftline.inference.hub import fetch
from driftline.inference.placement import Network, place

if TYPE_CHECKING:
    from torch import nn


def load_detector(
    manifest: DetectorManifest, cache_dir: Path, *, callers: int = 1, isolate: bool = True
) -> Detector:
    """Fetch, convert and profile the detector, or take all that from `cache_dir`.

    `callers` is how many threads must be able to detect at the same moment. With `isolate`,
    any tracing is done in a child process, and this one imports torch only if it is to run it.
    """
    source = fetch(manifest)
    assert source is not None
    entry = entry_for(cache_dir, manifest.name, source, manifest.size)
    recipe = partial(_trace_hub_model, source, manifest.size)
    facts = convert(manifest.name, recipe, entry, isolate=isolate)
    max_batch = manifest.max_batch if facts["batched"] else 1
    codec = QueryCodec(tuple(facts["classes"]), manifest.size, facts["flexible"], max_batch)
    network = Network(graph_path(entry, "detector"), partial(_hub_module, source))
    placement = place(manifest, network, entry, queries_agree, callers)
    return CompiledDetector(codec, placement.runner, placement.target)


def load_torch_detector(manifest: DetectorManifest) -> Detector:
    """The detector in plain torch on the CPU: the yardstick for speed and for agreement."""
    from driftline.inference.backends.pytorch import TorchRunner
    from driftline.inference.detectors.hub_model import HubModel, takes_any_shape

    source = fetch(manifest)
    assert source is not None
    model = HubModel(source)
    codec = QueryCodec(model.classes, manifest.size, takes_any_shape(model), manifest.max_batch)
    return CompiledDetector(codec, TorchRunner(model), Target("torch"))


def _trace_hub_model(folder: Path, size: int) -> Conversion:
    from driftline.inference.detectors.hub_model import convert_hub_model

    return convert_hub_model(folder, size)


def _hub_module(folder: Path) -> "nn.Module":
    from driftline.inference.detectors.hub_model import HubModel

    return HubModel(folder)
