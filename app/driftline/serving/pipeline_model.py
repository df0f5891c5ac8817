"""A whole pipeline as one model, from an encoded image to its objects.

Each call goes through a graph of its own, so it leaves a camera's tracks and votes as they were.
"""

import base64
import binascii
import json
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from driftline.adaptation.labels import Labels, kind_names
from driftline.camera.batches import offer_detector
from driftline.camera.graph import CameraGraph, FrameWork, first_stage, parent_stage
from driftline.camera.inbox import Inbox, InstallHeads
from driftline.domain.arrays import Image
from driftline.domain.cameras import CameraSpec
from driftline.domain.errors import SourceError
from driftline.domain.frames import Frame
from driftline.domain.pipeline import Pipeline
from driftline.domain.serving import BYTES, RequestError, ServedConfig, Tensor, TensorSpec
from driftline.domain.tensor_bytes import strings
from driftline.execution.dispatcher import Dispatcher
from driftline.execution.model_store import ModelStore, model_id
from driftline.execution.request_work import Call, RequestWork
from driftline.execution.terms import RequestOptions, run_part, terms_for, with_batching
from driftline.inference.student import REPORT_SCORE, input_size
from driftline.inference.student_compiler import Student
from driftline.media.pictures import ArrayPicture, decode_jpeg
from driftline.scheduling.costs import CostCurve
from driftline.scheduling.specs import ModelSpec, Variant
from driftline.serving.model import Model

_INPUTS = (TensorSpec("image", BYTES, (1,)),)
_OUTPUTS = (
    TensorSpec("boxes", "FP32", (-1, 4)),
    TensorSpec("scores", "FP32", (-1,)),
    TensorSpec("labels", BYTES, (-1,)),
    TensorSpec("result", BYTES, (1,)),
)
_COST = CostCurve(item_ns=20e6, tail=1.5)
_USUAL_IMAGE_BYTES = 300_000


class ServedCamera(Protocol):
    spec: CameraSpec

    @property
    def graph(self) -> CameraGraph: ...

    @property
    def is_direct(self) -> bool: ...

    def best_variant(self, stage: str) -> str: ...


@dataclass(frozen=True, slots=True)
class _Entry:
    encoded: bytes
    graph: CameraGraph
    student: tuple[Student, str, Image] | None


class PipelineModel(Model):
    """With `camera`, on whatever that camera has learned by the time of each call."""

    def __init__(
        self,
        dispatcher: Dispatcher,
        models: ModelStore,
        config: ServedConfig,
        camera: Callable[[], ServedCamera] | None = None,
    ) -> None:
        super().__init__(dispatcher, with_pipeline_tensors(config), 1, "pipeline")
        self._models = models
        self._camera = camera
        spec = ModelSpec(self._id, (Variant("image", 1.0, _COST),))
        dispatcher.serve_model(with_batching(spec, None), _enter)

    async def infer(self, call: Call, options: RequestOptions) -> Mapping[str, Tensor]:
        camera = self._camera() if self._camera else None
        entry = self._entry(call.inputs["image"][0], camera)
        pipeline = entry.graph.pipeline
        detect = entry.graph.pipeline.detect
        is_general = detect is not None and entry.student is None
        scale = max(len(entry.encoded) / _USUAL_IMAGE_BYTES, 1.0)
        name = "decode" if is_general else first_stage(pipeline)
        first = RequestWork(self._id, entry, scale=scale, stage=name, leads_items=1)
        await run_part(self._dispatcher, call, first, terms_for(call, options, None))
        work: FrameWork = first.result
        parts = {first_stage(pipeline): first}
        if detect and is_general:
            if model_id(detect.model) not in self._dispatcher.models:
                await offer_detector(self._models, detect)
            part = RequestWork(model_id(detect.model), work, stage=detect.name, parent=first)
            terms = terms_for(call, options, detect.model.batching)
            await run_part(self._dispatcher, call, part, terms)
            parts[detect.name] = part
        for stage in pipeline.classifiers:
            parts[stage.name] = parent = parts[parent_stage(pipeline, stage)]
            if camera and (crops := len(work.classified[stage.name].cropped)):
                variant = camera.best_variant(stage.name)
                part = RequestWork(model_id(stage.model), work, crops, variant=variant)
                part.stage = stage.name
                part.parent = parent
                parts[stage.name] = part
                terms = terms_for(call, options, stage.model.batching)
                await run_part(self._dispatcher, call, part, terms)
        return _outputs(entry.graph, work)

    def _entry(self, encoded: bytes, camera: ServedCamera | None) -> _Entry:
        if camera is None:
            pipeline = self.config.versions[1]
            assert isinstance(pipeline, Pipeline)
            return _Entry(encoded, CameraGraph(pipeline, (), self._models.compiler, Inbox()), None)
        installed = camera.graph.inbox.installed.values()
        inbox = Inbox(each for each in installed if isinstance(each, InstallHeads))
        graph = CameraGraph(
            camera.graph.pipeline, camera.spec.regions, self._models.compiler, inbox
        )
        detect_runner = None if camera.is_direct else camera.graph.detect_runner
        return _Entry(encoded, graph, detect_runner.serving() if detect_runner else None)


def with_pipeline_tensors(config: ServedConfig) -> ServedConfig:
    return replace(config, max_batch=0, inputs=_INPUTS, outputs=_OUTPUTS)


def _enter(works: Sequence[RequestWork]) -> None:
    """Decode the image, and run the first stage unless that needs the general detector."""
    (request,) = works
    entry: _Entry = request.payload
    frame = Frame(0, 0.0, request.queued_ns, ArrayPicture(_decode(entry.encoded)))
    work = request.result = FrameWork(frame, entry.graph)
    request.input_end_ns = time.monotonic_ns()
    if entry.student:
        student, name, background = entry.student
        work.taught = _detect(entry.graph.pipeline, student, background, frame)
        entry.graph.begin(work)
        assert work.detected is not None
        work.detected = replace(work.detected, served_by=name)
    elif entry.graph.pipeline.detect is None:
        entry.graph.begin(work)


def _decode(encoded: bytes) -> Image:
    try:
        # JSON cannot carry an image's own bytes, which are never all ASCII.
        data = base64.b64decode(encoded) if encoded.isascii() else encoded
        # Only these two have their size checked before they are decoded.
        if not data.startswith((b"\xff\xd8", b"\x89PNG")):
            raise RequestError("The image is no JPEG or PNG file. Send one of those.")
        return decode_jpeg(data)
    except binascii.Error:
        raise RequestError("The image is text, but not base64. Send a JPEG or PNG file.") from None
    except SourceError as error:
        raise RequestError(str(error)) from None


def _detect(pipeline: Pipeline, student: Student, background: Image, frame: Frame) -> Labels:
    assert pipeline.detect is not None
    width, height = frame.picture.width, frame.picture.height
    if not input_size(width, height) == student.size == background.shape[1::-1]:
        raise RequestError(
            f"A {width}×{height} image has another shape than this camera's, and its models know "
            f"only their own view. Send one of its frames, or call the model {pipeline.name}."
        )
    found = student.detect(frame.picture.rgb(student.size), background)
    found = found[found.scores >= REPORT_SCORE]
    every = np.ones(len(found), bool)
    kinds = np.zeros((len(found), len(kind_names(pipeline.detect))), np.float32)
    return Labels(found, every, every, kinds)


def _outputs(graph: CameraGraph, work: FrameWork) -> dict[str, Tensor]:
    objects = [replace(o, track=None) for o in graph.objects(work)]
    picture = work.frame.picture
    result = {
        "served_by": graph.served_by(work),
        "width": picture.width,
        "height": picture.height,
        "objects": [each.to_json() for each in objects],
    }
    return {
        "boxes": np.array([each.box for each in objects], np.float32).reshape(-1, 4),
        "scores": np.array([each.score for each in objects], np.float32),
        "labels": strings([each.label.encode() for each in objects]),
        "result": strings([json.dumps(result).encode()]),
    }
