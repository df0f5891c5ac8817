"""Any timm model as a frozen torch backbone with early exits.

timm models share no layout, but each names its stages. Hooks on those stages collect their
outputs and stop the model at the last one that is wanted, which works when traced as well.
"""

from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import timm
import torch
from torch import nn

from driftline.domain.errors import ModelError
from driftline.inference.backends.export import trace
from driftline.inference.backends.interface import summarise
from driftline.inference.backends.pytorch import TorchRunner
from driftline.inference.conversion import Conversion
from driftline.inference.hub import CONFIG, read_json
from driftline.inference.patterns import dead_leaves
from driftline.inference.profiler import cost_ms

MAX_EXITS = 3
_PROBE_BATCH = 8


class _DeepEnough(Exception):
    """Ends a forward pass early."""


@dataclass(slots=True)
class _Pass:
    exits: int
    """How many outputs to collect."""
    maps: list[torch.Tensor] = field(default_factory=list)


_PASS: ContextVar[_Pass | None] = ContextVar("backbone pass", default=None)


def _after_exit(module: nn.Module, inputs: Any, output: torch.Tensor) -> None:
    if current := _PASS.get():
        # The next layer may work in place.
        current.maps.append(output.clone())
        if len(current.maps) == current.exits:
            raise _DeepEnough


class Pool(nn.Module):
    """The mean over positions, of a map with its channels first or last, or of tokens."""

    def __init__(self, channels_last: bool) -> None:
        super().__init__()
        self.channels_last = channels_last

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        if features.ndim == 3:
            return features.float().mean(1)
        return features.float().mean((1, 2) if self.channels_last else (2, 3))


class Backbone(nn.Module):
    """Takes N × size × size × 3 bytes. `model` is the timm model, with its own head."""

    gain: torch.Tensor
    offset: torch.Tensor

    def __init__(self, folder: Path, size: int) -> None:
        super().__init__()
        self.model = _load(folder, size).eval().requires_grad_(False)
        mean, std = (
            torch.tensor(self.model.pretrained_cfg[key]).view(1, -1, 1, 1)
            for key in ("mean", "std")
        )
        self.register_buffer("gain", 1 / (255 * std))
        self.register_buffer("offset", -mean / std)
        stages = _exit_stages(self.model, folder)
        self.exit_names = tuple(stage["module"] for stage in stages)
        channels_last = str(getattr(self.model, "output_fmt", "")).endswith("NHWC")
        self.pools = nn.ModuleList(Pool(channels_last) for _ in stages)
        for name in self.exit_names:
            self.model.get_submodule(name).register_forward_hook(_after_exit)

    def up_to(self, exit: int) -> nn.Module:
        """A module that gives the pooled features of exits 0 to `exit`. It shares these weights."""
        return _Exits(self, exit + 1).eval()

    def collect(self, crops: torch.Tensor, exits: int) -> list[torch.Tensor]:
        current = _Pass(exits)
        token = _PASS.set(current)
        try:
            with suppress(_DeepEnough):
                self.model(crops.float().permute(0, 3, 1, 2) * self.gain + self.offset)
        finally:
            _PASS.reset(token)
        return current.maps


class _Exits(nn.Module):
    def __init__(self, backbone: Backbone, count: int) -> None:
        super().__init__()
        self.backbone = backbone
        self.count = count

    def forward(self, crops: torch.Tensor) -> tuple[torch.Tensor, ...]:
        maps = self.backbone.collect(crops, self.count)
        return tuple(pool(found) for pool, found in zip(self.backbone.pools, maps, strict=False))


def _load(folder: Path, size: int) -> Any:
    # Transformers are built for one input size. timm resamples their position embeddings.
    fixed = read_json(folder / CONFIG).get("pretrained_cfg", {}).get("fixed_input_size")
    try:
        return timm.create_model(
            f"local-dir:{folder}", pretrained=True, **({"img_size": size} if fixed else {})
        )
    except Exception as error:  # It raises half a dozen kinds, depending on what is wrong.
        raise ModelError(
            f"{folder} is not a model that timm can load: {summarise(error)}. "
            "Set `source` in the manifest to a timm model, such as timm/resnet18.a1_in1k."
        ) from error


def _exit_stages(model: Any, folder: Path) -> list[dict[str, Any]]:
    stages = list(getattr(model, "feature_info", ()))
    if not stages:
        raise ModelError(f"The model in {folder} does not name its stages. Use another timm model.")
    if len({stage["reduction"] for stage in stages}) > 1:
        return stages[-MAX_EXITS:]
    # A plain transformer lists every block, all alike, so its exits are spread evenly.
    depths = {-(-len(stages) * part // MAX_EXITS) for part in range(1, MAX_EXITS + 1)}
    return [stages[depth - 1] for depth in sorted(depths)]


def convert_backbone(folder: Path, size: int, paths: Callable[[int], Path]) -> Conversion:
    backbone = Backbone(folder, size)
    exits = range(len(backbone.exit_names))
    reference = TorchRunner(backbone.up_to(exits[-1]))
    crops = dead_leaves(_PROBE_BATCH, size, size)
    expected = reference(crops)
    # torch can still run what it cannot export.
    with suppress(RuntimeError):
        # Traced on fewer crops than the probe has, which so shows up a baked-in batch size.
        for exit in exits:
            paths(exit).write_bytes(trace(backbone.up_to(exit), [crops[:2]], {0: "batch"}))
    facts = {"dims": [features.shape[1] for features in expected]}
    return Conversion(facts, crops, expected, cost_ms(lambda: reference(crops)))
