"""Triton's settings for running a model, which manifests and `config.pbtxt` share."""

from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BeforeValidator, Field

from driftline.config.names import plain_key
from driftline.config.schema import ANY_CASE, Schema, named
from driftline.config.yaml_file import Place, YamlFile
from driftline.domain.manifests import BackendName, Batching, InstanceGroup, Precision, Resource

MOST_INSTANCES = 64
_DAY_US = 86_400_000_000
_PRECISIONS: dict[str, dict[str, Precision]] = {
    "openvino": {"FP32": "f32", "INT8": "int8"},
    "tensorrt": {"FP32": "f32", "FP16": "f16"},
}
_PRECISION_KEYS = ("precision", "precision_mode")

_REFUSED = frozenset(
    {
        "sequence_batching",
        "ensemble_scheduling",
        "batch_input",
        "batch_output",
        "model_operations",
        "model_repository_agents",
        "model_transaction_policy.decoupled",
        "runtime",
        "input.optional",
        "input.allow_ragged_batch",
        "input.is_shape_tensor",
        "input.is_non_linear_format_io",
        "output.is_shape_tensor",
        "output.is_non_linear_format_io",
        "instance_group.passive",
        "instance_group.secondary_devices",
    }
)
"""Without these a model would answer differently, so it is not loaded."""
_WITHOUT_EFFECT = frozenset(
    {
        "parameters",
        "response_cache",
        "metric_tags",
        "model_metrics",
        "cc_model_filenames",
        "instance_group.profile",
        "instance_group.host_policy",
        "dynamic_batching.preserve_ordering",
        "dynamic_batching.priority_queue_policy",
        "optimization.graph",
        "optimization.priority",
        "optimization.cuda",
        "optimization.input_pinned_memory",
        "optimization.output_pinned_memory",
        "optimization.gather_kernel_buffer_threshold",
        "optimization.eager_batching",
    }
)
"""These only tune Triton, so the model is loaded and they are named in a warning."""


def without_prefix(prefix: str) -> BeforeValidator:
    """For a `Literal` of lower-case words, of which Triton's are spelled `PREFIX_WORD`."""
    return BeforeValidator(lambda word: str(word).strip().lower().removeprefix(prefix))


class _Resource(Schema):
    name: Annotated[str, named("resource")]
    count: int = Field(ge=1)
    is_global: bool = Field(default=False, alias="global")


class _RateLimiter(Schema):
    priority: int = Field(default=1, ge=1)
    resources: tuple[_Resource, ...] = ()


class _InstanceGroup(Schema):
    name: str = ""
    count: int = Field(default=1, ge=1, le=MOST_INSTANCES)
    kind: Annotated[Literal["auto", "cpu", "gpu"], without_prefix("kind_")] = "auto"
    gpus: tuple[Annotated[int, Field(ge=0)], ...] = ()
    rate_limiter: _RateLimiter = _RateLimiter()


class _QueuePolicy(Schema):
    timeout_action: Annotated[Literal["reject", "delay"], ANY_CASE] = "reject"
    default_timeout_microseconds: int = Field(default=0, ge=0, le=_DAY_US)
    allow_timeout_override: bool = False
    max_queue_size: int = Field(default=0, ge=0)


class _DynamicBatching(Schema):
    preferred_batch_size: tuple[Annotated[int, Field(ge=1)], ...] = ()
    max_queue_delay_microseconds: int = Field(default=0, ge=0, le=_DAY_US)
    priority_levels: int = Field(default=0, ge=0)
    default_priority_level: int = Field(default=0, ge=0)
    default_queue_policy: _QueuePolicy = _QueuePolicy()


class _Accelerator(Schema):
    name: Annotated[str, ANY_CASE]
    parameters: dict[str, str] = Field(default_factory=dict)


class _Accelerators(Schema):
    cpu_execution_accelerator: tuple[_Accelerator, ...] = ()
    gpu_execution_accelerator: tuple[_Accelerator, ...] = ()


class _Optimization(Schema):
    execution_accelerators: _Accelerators = _Accelerators()


class RunSettings(Schema):
    instance_group: tuple[_InstanceGroup, ...] = ()
    dynamic_batching: _DynamicBatching | None = None
    optimization: _Optimization = _Optimization()


class Acceleration(NamedTuple):
    backend: BackendName | None
    precision: Precision | None


class SettingsReader:
    """Reads one model's settings, and keeps `notes` on those that have no effect."""

    def __init__(self, file: YamlFile, place: Place = ()) -> None:
        self.notes: list[str] = []
        self._file = file
        self._place = place
        self._refused: list[Place] = []

    def validate(self, schema: type[RunSettings]) -> Any:
        kept = self._sift(self._file.value(self._place), ())
        if self._refused:
            names = ", ".join(dict.fromkeys(map(_dotted, self._refused)))
            cause = f"Driftline does not support {names}. The model cannot be served with that."
            raise self.mistake(self._refused[0], cause)
        sifted: Any = Annotated[schema, BeforeValidator(lambda _: kept)]
        return self._file.validate(sifted, self._place)

    def mistake(self, place: Place, cause: str) -> Exception:
        return self._file.mistake((*self._place, *place), cause)

    def note(self, place: Place, cause: str) -> None:
        self.notes.append(str(self.mistake(place, cause)))

    def instances(self, written: RunSettings) -> tuple[InstanceGroup, ...]:
        instances = []
        for index, group in enumerate(written.instance_group):
            if group.gpus and group.kind == "cpu":
                place = ("instance_group", index, "gpus")
                raise self.mistake(place, "a CPU group has no GPUs. Remove this.")
            limiter = group.rate_limiter
            resources = tuple(Resource(r.name, r.count, r.is_global) for r in limiter.resources)
            # As in Triton, `count` instances go on each GPU that is listed.
            devices = [f"cuda:{gpu}" for gpu in dict.fromkeys(group.gpus)]
            for device in devices or ["cuda" if group.kind == "gpu" else group.kind]:
                instances.append(InstanceGroup(group.count, device, limiter.priority, resources))
        if sum(group.count for group in instances) > MOST_INSTANCES:
            raise self.mistake(("instance_group",), f"use at most {MOST_INSTANCES} instances.")
        return tuple(instances)

    def batching(self, written: RunSettings, max_batch: int | None) -> Batching | None:
        given = written.dynamic_batching
        if given is None:
            return None
        if max_batch is not None and max(given.preferred_batch_size, default=0) > max_batch:
            raise self.mistake(
                ("dynamic_batching", "preferred_batch_size"),
                f"no size may be above max_batch_size, which is {max_batch}. Change one of them.",
            )
        levels = given.priority_levels
        policy = given.default_queue_policy
        if not min(levels, 1) <= given.default_priority_level <= levels:
            raise self.mistake(
                ("dynamic_batching", "default_priority_level"),
                f"default_priority_level should be from 1 to priority_levels, which is {levels}.",
            )
        return Batching(
            tuple(sorted(set(given.preferred_batch_size))),
            given.max_queue_delay_microseconds,
            policy.max_queue_size,
            policy.default_timeout_microseconds,
            policy.timeout_action == "delay",
            policy.allow_timeout_override,
            levels,
            given.default_priority_level,
        )

    def acceleration(self, written: RunSettings, backend: BackendName | None) -> Acceleration:
        """As in Triton, an accelerator applies only to instances of its own kind."""
        within = ("optimization", "execution_accelerators")
        given = written.optimization.execution_accelerators
        kinds = {"gpu" if group.gpus else group.kind for group in written.instance_group}
        chosen = Acceleration(backend, None)
        for kind, other, known in (("gpu", "cpu", "tensorrt"), ("cpu", "gpu", "openvino")):
            key = f"{kind}_execution_accelerator"
            for index, accelerator in enumerate(getattr(given, key)):
                place = (*within, key, index)
                if (kind, accelerator.name) == ("gpu", "cuda"):
                    self.note(place, "GPU instances use cuda anyway, so this has no effect.")
                    continue
                if accelerator.name != known:
                    cause = f"Driftline does not support {accelerator.name!r} here. Use {known}."
                    raise self.mistake((*place, "name"), cause)
                if kinds == {other}:
                    self.note(place, f"{known} has no effect, since no instance is on a {kind}.")
                    continue
                if chosen.precision:
                    cause = "a model has one accelerator. Keep one, or give its instances a kind."
                    raise self.mistake(place, cause)
                if backend == "torch":
                    raise self.mistake(place, f"torch cannot use {known}. Remove `backend`.")
                precision = self._precision(accelerator, (*place, "parameters"))
                chosen = Acceleration("openvino" if kind == "cpu" else "onnxruntime", precision)
        return chosen

    def _precision(self, accelerator: _Accelerator, place: Place) -> Precision:
        offered = _PRECISIONS[accelerator.name]
        precision: Precision = "f32"
        for key, value in accelerator.parameters.items():
            if key not in _PRECISION_KEYS:
                self.note((*place, key), "Driftline does not support this, and it has no effect.")
            elif value.upper() in offered:
                precision = offered[value.upper()]
            else:
                cause = f"Driftline does not support {value!r} with {accelerator.name}."
                raise self.mistake((*place, key), f"{cause} Use {' or '.join(offered)}.")
        return precision

    def _sift(self, value: Any, place: Place) -> Any:
        """The same without the settings that are not supported."""
        if isinstance(value, list):
            return [self._sift(each, (*place, index)) for index, each in enumerate(value)]
        if not isinstance(value, dict):
            return value
        kept = {}
        for key, each in value.items():
            here = (*place, key)
            name = _dotted(here)
            is_set = each not in (None, "", "0", "false", "False", [])
            if name in _REFUSED:
                self._refused += [here] * is_set
            elif name in _WITHOUT_EFFECT:
                if is_set and each:
                    keys = f" ({', '.join(each)})" if isinstance(each, dict) else ""
                    self.note(here, f"Driftline does not support this{keys}, and it has no effect.")
            elif name == "model_transaction_policy":
                self._sift(each, here)
            else:
                # A bare `dynamic_batching:` can only mean that it is wanted.
                is_bare = name == "dynamic_batching" and each is None
                kept[key] = {} if is_bare else self._sift(each, here)
        return kept


def _dotted(place: Place) -> str:
    return ".".join(plain_key(step) for step in place if isinstance(step, str))
