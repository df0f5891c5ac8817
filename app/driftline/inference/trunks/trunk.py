"""The frozen feature extractor that classifier heads sit on."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from driftline.domain.arrays import Floats, Image
from driftline.domain.manifests import ClassifierManifest
from driftline.inference.backends.interface import Runner, Target
from driftline.inference.cache import entry_for
from driftline.inference.conversion import Conversion, convert, graph_path
from driftline.inference.hub import fetch
from driftline.inference.placement import Network, place
from driftline.inference.profiler import outputs_close

if TYPE_CHECKING:
    from torch import nn

    from driftline.inference.trunks.backbone import Backbone


class Trunk:
    """A backbone with up to three exits, numbered from 0, the shallowest. Safe on any thread."""

    def __init__(
        self,
        manifest: ClassifierManifest,
        dims: Sequence[int],
        runners: Sequence[Runner],
        target: Target,
        backbone: "Callable[[], Backbone]",
    ) -> None:
        self.size = manifest.size
        self.dims = tuple(dims)
        """The number of features at each exit."""
        self.target = target
        self._max_batch = manifest.max_batch
        self._runners = tuple(runners)
        self._backbone = backbone

    def features(self, crops: Image, exit: int) -> list[Floats]:
        """For N × size × size × 3 `crops`, an N × dim matrix for each exit from 0 to `exit`."""
        if not 0 <= exit < len(self.dims):
            raise ValueError(f"this trunk has exits 0 to {len(self.dims) - 1}, not {exit}")
        if crops.shape[1:] != (self.size, self.size, 3) or crops.dtype != np.uint8:
            raise ValueError(f"crops must be N × {self.size} × {self.size} × 3 bytes")
        if not len(crops):
            return [np.zeros((0, dim), np.float32) for dim in self.dims[: exit + 1]]
        starts = range(0, len(crops), self._max_batch)
        batches = [self._runners[exit](crops[n : n + self._max_batch]) for n in starts]
        return [np.concatenate(parts) for parts in zip(*batches, strict=True)]

    def split(self) -> "tuple[nn.Module, nn.Module]":
        """For fine-tuning: the frozen front, and a new trainable copy of the last block.

        The front takes crops, as a tensor of bytes, and gives a feature map. The block takes that
        map and gives the last exit's features. The first call imports timm and loads the model.
        """
        return self._backbone().split()


def load_trunk(
    manifest: ClassifierManifest, cache_dir: Path, *, callers: int = 1, isolate: bool = True
) -> Trunk:
    """Fetch, convert and profile the backbone, or take all that from `cache_dir`.

    `callers` is how many threads must be able to use one exit at the same moment. With `isolate`,
    any tracing is done in a child process, and this one imports torch only if it is to run it.
    """
    folder = fetch(manifest)
    assert folder is not None
    entry = entry_for(cache_dir, manifest.name, folder, manifest.size)
    recipe = partial(_trace_backbone, folder, manifest.size)
    dims = convert(manifest.name, recipe, entry, isolate=isolate)["dims"]
    backbone = cache(partial(_load_backbone, folder, manifest.size))

    def up_to(exit: int) -> "nn.Module":
        return backbone().up_to(exit)

    *early, deepest = (
        Network(graph_path(entry, f"exit{exit}"), partial(up_to, exit)) for exit in range(len(dims))
    )
    placement = place(manifest, deepest, entry, outputs_close, callers)
    runners = [*(network.compile(placement.target, callers) for network in early), placement.runner]
    return Trunk(manifest, dims, runners, placement.target, backbone)


def _trace_backbone(folder: Path, size: int) -> Conversion:
    from driftline.inference.trunks.backbone import convert_backbone

    return convert_backbone(folder, size)


def _load_backbone(folder: Path, size: int) -> "Backbone":
    from driftline.inference.trunks.backbone import Backbone

    return Backbone(folder, size)
