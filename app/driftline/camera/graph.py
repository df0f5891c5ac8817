"""One camera's pipeline, as the scheduler's workers run it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from driftline.adaptation.labels import Labels, kind_names
from driftline.analytics.masks import Masks
from driftline.camera.classify_stage import ClassifyRunner
from driftline.camera.detect_stage import DetectRunner
from driftline.camera.guidance import Guidance
from driftline.camera.inbox import Inbox
from driftline.camera.region_stage import RegionRunner, place_regions
from driftline.camera.stage_results import Classified, DetectedFrame
from driftline.camera.student_rung import StudentTurn
from driftline.camera.teacher_rung import Grant
from driftline.domain.arrays import Floats, Image, Ints
from driftline.domain.cameras import Region
from driftline.domain.frames import Frame
from driftline.domain.layout import Polygon
from driftline.domain.pipeline import REGIONS, ClassifyStage, Pipeline
from driftline.domain.results import FoundObject
from driftline.domain.samples import NOT_AN_OBJECT
from driftline.inference.student_compiler import StudentCompiler
from driftline.scheduling.events import Outcome


def first_stage(pipeline: Pipeline) -> str:
    return pipeline.detect.name if pipeline.detect else REGIONS


def parent_stage(pipeline: Pipeline, stage: ClassifyStage) -> str:
    """Fixed regions are placed by the first stage, whichever that is."""
    return first_stage(pipeline) if stage.upstream == REGIONS else stage.upstream


@dataclass(slots=True, eq=False)
class FrameWork:
    frame: Frame
    graph: "CameraGraph"
    taught: Labels | None = None
    """The general detector's labels, in the student's pixels, if it serves this frame."""
    guidance: Guidance = field(default_factory=Guidance)
    offered: Mapping[str, Grant] = field(default_factory=dict)
    """By variant. The scheduler's choice among them becomes its `grant`."""
    is_pressing: bool = False
    """An alert may hang on that grant."""
    grant: Grant | None = None
    detected: DetectedFrame | None = None
    classified: dict[str, Classified] = field(default_factory=dict)
    stage_ns: dict[str, int] = field(default_factory=dict)
    """How long the batch took that each stage ran it in."""
    cpu_ns: dict[str, int] = field(default_factory=dict)
    """Its own part of that batch's CPU time."""

    def piece(self, stage: str, first: int, items: int) -> "FrameWork":
        """Itself, or a stand-in that has only these of a classify stage's crops."""
        part = self.classified.get(stage)
        if part is None or items >= len(part.cropped):
            return self
        piece = replace(part, cropped=part.cropped[first : first + items], pieces=[])
        part.pieces.append(piece)
        return replace(self, classified={stage: piece})

    @property
    def is_trusted(self) -> bool:
        """Whether its camera's student has proved itself on everything that it looks for."""
        detect = self.graph.pipeline.detect
        return detect is not None and len(self.guidance.trusted) == len(detect.labels)

    @property
    def is_typical(self) -> bool:
        """Whether its cost says anything about the next frame's."""
        has_close_up = self.grant is not None and self.grant.has_close_up
        return self.detected is not None and not self.detected.still and not has_close_up

    def abandon(self) -> None:
        self.graph.is_abandoned = True


class CameraGraph:
    """Owns all that a camera's frames change: its models, background, tracks and votes.

    Only workers change those. Others post to `inbox`, or mask, unload or abandon it.
    """

    def __init__(
        self,
        pipeline: Pipeline,
        regions: Sequence[Region],
        compiler: StudentCompiler,
        inbox: Inbox,
        ignored: Masks | None = None,
    ) -> None:
        ignored = Masks(()) if ignored is None else ignored
        self.pipeline = pipeline
        self.inbox = inbox
        self.is_abandoned = False
        """A worker hung in it and may yet wake, so no other runs a frame in it."""
        detect = pipeline.detect
        self.detect_runner = None
        if detect:
            self.detect_runner = DetectRunner(detect, compiler, inbox.open(detect.name), ignored)
        self._compiler = compiler
        self._ignored = ignored
        self._region_runner = RegionRunner()
        upstreams = {stage.upstream for stage in pipeline.classifiers}
        self._regions = regions if REGIONS in upstreams else ()
        names = kind_names(detect) if detect else ()
        self._classify_runners = {
            each.name: ClassifyRunner(each, names, inbox.open(each.name), each.name in upstreams)
            for each in pipeline.classifiers
        }

    def successor(self) -> "CameraGraph":
        """To replace an abandoned one: it has the same models, and nothing that a frame changes."""
        graph = CameraGraph(self.pipeline, self._regions, self._compiler, self.inbox, self._ignored)
        if graph.detect_runner and self.detect_runner:
            graph.detect_runner.succeed(self.detect_runner)
        return graph

    def ignore(self, polygons: Sequence[Polygon]) -> None:
        """For any thread. Its stages share the masks."""
        self._ignored.set(polygons)

    def is_still(self, frame: Frame) -> bool:
        return self.detect_runner is not None and self.detect_runner.is_still(frame)

    def yields_to_close_up(self, frame: Frame) -> bool:
        return self.detect_runner is not None and self.detect_runner.yields_to_close_up(frame)

    def prepare(self, work: FrameWork) -> StudentTurn:
        if self.is_abandoned or self.detect_runner is None:
            return None
        return self.detect_runner.prepare(work.frame, work.guidance, work.taught)

    def begin(self, work: FrameWork) -> Outcome:
        """Run the first stage."""
        if self.is_abandoned:
            return Outcome(failed=True)
        if self.detect_runner:
            detected = self.detect_runner.run(work.frame, work.guidance, work.grant, work.taught)
        else:
            detected = self._region_runner.run(work.frame)
        if self._regions:
            regions, names = place_regions(self._regions, work.frame, detected.size)
            detected = replace(detected, found=detected.found + regions, regions=names)
        work.detected = detected
        outcome = self._pass_on(work, first_stage(self.pipeline))
        return (
            replace(outcome, declined=True) if work.grant and not work.grant.spent_ns else outcome
        )

    def crops_for(self, work: FrameWork, stage: str) -> Image:
        return self._classify_runners[stage].crops(_detected(work), work.classified[stage])

    def classify(self, work: FrameWork, stage: str, features: list[Floats]) -> Outcome:
        if self.is_abandoned:
            return Outcome(failed=True)
        runner = self._classify_runners[stage]
        runner.classify(_detected(work), work.classified[stage], features)
        return self._pass_on(work, stage)

    def objects(self, work: FrameWork) -> tuple[FoundObject, ...]:
        """The finished frame's objects, in its own pixels."""
        detected = _detected(work)
        picture = work.frame.picture
        found = detected.found
        boxes = list(
            map(tuple, detected.scaled(found.boxes, (picture.width, picture.height)).tolist())
        )
        labels = self.pipeline.detect.labels if self.pipeline.detect else ()
        first_region = len(found) - len(detected.regions)
        # Learning still sees these, or the teacher would keep finding that they were missed.
        hidden = (
            np.flatnonzero(self._ignored.cover(found.boxes, detected.size)) if self._ignored else ()
        )
        objects = []
        columns = found.labels.tolist(), found.scores.tolist(), found.tracks.tolist()
        for row, (label, score, track) in enumerate(zip(*columns, strict=True)):
            attributes = {
                stage: part.attributes[row]
                for stage, part in work.classified.items()
                if row in part.attributes
            }
            box = boxes[row]
            if row >= first_region:
                region = detected.regions[row - first_region]
                objects.append(FoundObject(box, REGIONS, score, None, attributes, region))
            elif row not in hidden and all(a.label != NOT_AN_OBJECT for a in attributes.values()):
                evidence = detected.standings[row], detected.appearances.get(row, b"")
                objects.append(
                    FoundObject(box, labels[label], score, track, attributes, None, *evidence)
                )
        return tuple(objects)

    def served_by(self, work: FrameWork) -> dict[str, str]:
        detected = _detected(work)
        served = {
            name: (part.pieces or [part])[-1].served_by for name, part in work.classified.items()
        }
        if self.pipeline.detect:
            served = {self.pipeline.detect.name: detected.served_by, **served}
        if detected.still:
            return {stage: f"still ({name})" for stage, name in served.items()}
        return served

    def _pass_on(self, work: FrameWork, finished: str) -> Outcome:
        downstream = {}
        for stage in self.pipeline.classifiers:
            if parent_stage(self.pipeline, stage) == finished:
                rows = self._rows(work, stage)
                part = self._classify_runners[stage.name].plan(_detected(work), rows)
                work.classified[stage.name] = part
                downstream[stage.name] = len(part.cropped)
                if not len(part.cropped):
                    self._pass_on(work, stage.name)
        return Outcome(downstream)

    def _rows(self, work: FrameWork, stage: ClassifyStage) -> Ints:
        labels = _detected(work).found.labels
        if stage.upstream == REGIONS:
            wanted = stage.regions
            names = _detected(work).regions
            return np.flatnonzero(labels < 0)[[wanted is None or name in wanted for name in names]]
        if upstream := work.classified.get(stage.upstream):
            chosen = [
                row for row, a in upstream.attributes.items() if stage.select in (None, a.label)
            ]
            return np.array(sorted(chosen), np.int64)
        assert self.pipeline.detect is not None
        if stage.select is None:
            return np.flatnonzero(labels >= 0)
        return np.flatnonzero(labels == self.pipeline.detect.labels.index(stage.select))


def _detected(work: FrameWork) -> DetectedFrame:
    assert work.detected is not None
    return work.detected
