"""The frozen feature extractor that classifier heads sit on."""

from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from safetensors import safe_open

from driftline.domain.arrays import Floats, Image
from driftline.domain.manifests import ClassifierManifest
from driftline.inference.backends.interface import in_parts
from driftline.inference.conversion import Conversion, cached_facts, convert, exported, graph_path
from driftline.inference.hub import CONFIG, PLAIN_RESNETS, WEIGHTS, fetch, read_json
from driftline.inference.network import Network
from driftline.inference.patterns import dead_leaves
from driftline.inference.placement import place
from driftline.inference.profiler import Placement, outputs_close
from driftline.inference.sources import locate

if TYPE_CHECKING:
    from torch import nn

    from driftline.inference.trunks.backbone import Backbone

_CALIBRATION_CROPS = 32


class Trunk:
    """A backbone with up to three exits, numbered from 0, the shallowest. Safe on any thread."""

    def __init__(
        self,
        manifest: ClassifierManifest,
        dims: Sequence[int],
        networks: Sequence[Network],
        placement: Placement,
    ) -> None:
        self.size = manifest.size
        self.dims = tuple(dims)
        """The number of features at each exit."""
        self.networks = tuple(networks)
        """What runs as far as each exit."""
        self.target = placement.target
        self.trials = placement.trials
        self._max_batch = manifest.max_batch
        self._runners = placement.runners

    def features(self, crops: Image, exit: int) -> list[Floats]:
        """For N × size × size × 3 `crops`, an N × dim matrix for each exit from 0 to `exit`."""
        if not 0 <= exit < len(self.dims):
            raise ValueError(f"this trunk has exits 0 to {len(self.dims) - 1}, not {exit}")
        if crops.shape[1:] != (self.size, self.size, 3) or crops.dtype != np.uint8:
            raise ValueError(f"crops must be N × {self.size} × {self.size} × 3 bytes")
        if not len(crops):
            return [np.zeros((0, dim), np.float32) for dim in self.dims[: exit + 1]]
        return in_parts(self._runners[exit], [crops], self._max_batch)


def load_trunk(
    manifest: ClassifierManifest, cache_dir: Path, *, callers: int = 1, isolate: bool = True
) -> Trunk:
    """Fetch, convert and profile the backbone, or take all that from `cache_dir`.

    `callers` is how many threads must be able to use one exit at the same moment. With `isolate`,
    any tracing is done in a child process, and this one imports torch only if it is to run it.
    """
    folder, entry = locate(manifest, cache_dir)
    if (facts := cached_facts(entry)) is None:
        assert folder is not None
        plain = is_plain_resnet(folder)
        recipe = partial(_write_resnet if plain else _trace_backbone, folder, manifest.size)
        facts = convert(manifest.name, recipe, entry, isolate=isolate and not plain)
    dims = facts["dims"]
    backbone = cache(partial(_load_backbone, manifest))

    def up_to(exit: int) -> "nn.Module":
        return backbone().up_to(exit)

    @cache
    def calibration() -> list[Image]:
        # Made-up and seeded, so that heads still fit the features after the cache is made again.
        return np.split(dead_leaves(_CALIBRATION_CROPS, manifest.size, manifest.size, seed=1), 4)

    largest = (manifest.max_batch, manifest.size, manifest.size, 3)
    networks = [
        Network(
            name, entry, exported(entry, name), partial(up_to, exit), largest, calibration, True
        )
        for exit, name in enumerate(map(_graph_name, range(len(dims))))
    ]
    placement = place(manifest, networks, outputs_close, callers)
    return Trunk(manifest, dims, networks, placement)


def _graph_name(exit: int) -> str:
    return f"exit{exit}"


def is_plain_resnet(folder: Path) -> bool:
    config = read_json(folder / CONFIG)
    if not (
        config.get("architecture") in PLAIN_RESNETS
        and not config.get("model_args")
        and {"mean", "std"} <= set(config.get("pretrained_cfg") or ())
        and (folder / WEIGHTS).is_file()
    ):
        return False
    with safe_open(folder / WEIGHTS, "numpy") as weights:
        names = set(weights.keys())
        last = "layer4.1.conv2.weight"
        return last in names and weights.get_slice(last).get_dtype() == "F32"


def _write_resnet(folder: Path, size: int, draft: Path) -> Conversion:
    from driftline.inference.trunks.plain_resnet import convert_resnet

    return convert_resnet(folder, size, lambda exit: graph_path(draft, _graph_name(exit)))


def _trace_backbone(folder: Path, size: int, draft: Path) -> Conversion:
    from driftline.inference.trunks.backbone import convert_backbone

    return convert_backbone(folder, size, lambda exit: graph_path(draft, _graph_name(exit)))


def _load_backbone(manifest: ClassifierManifest) -> "Backbone":
    from driftline.inference.trunks.backbone import Backbone

    folder = fetch(manifest)
    assert folder is not None
    return Backbone(folder, manifest.size)
