"""Turns a box and a name into an answered sample, with any lesson that the name needs."""

from collections.abc import Collection
from dataclasses import replace
from typing import Annotated, Literal

import numpy as np
from pydantic import Field
from starlette.concurrency import run_in_threadpool

from driftline.api.context import Context
from driftline.api.fields import Body, BoxIn, Name, Text
from driftline.api.frozen_pictures import FrozenPicture
from driftline.api.teaching.catalogue import Entry, add_class, catalogue, switch_on
from driftline.api.vocabulary import Vocabulary
from driftline.config.cameras import check_camera
from driftline.config.names import check_class_name, check_name, quoted, suggestion, tidy
from driftline.domain.boxes import Box, as_box
from driftline.domain.cameras import CameraSpec, Region
from driftline.domain.errors import ConfigError, ConflictError
from driftline.domain.lessons import Lesson, LessonKind, with_classes
from driftline.domain.pipeline import REGIONS
from driftline.domain.samples import NOT_AN_OBJECT, Answer, Question, Reason, Sample

_LEAST_SIDE_PX = 4


class ExampleIn(Body):
    picture: Text = Field(description="The `id` of a held picture.")
    box: BoxIn = Field(description="In that picture's pixels. A stored region keeps its own.")
    kind: Literal["object", "class", "state"]
    name: Name = Field(description="The object, class or state. One that is new is added.")
    stage: Name | None = Field(None, description="For a class. For a state it is the region's.")
    subject: Name | None = Field(None, description="What a new stage tells apart, such as `truck`.")
    region: Name | None = Field(None, description="For a state. One that is new gets the box.")
    others: Annotated[tuple[Name, ...], Field(max_length=20)] = Field(
        (), description="Further classes or states, whose examples are to come."
    )


async def teach(context: Context, camera: str, body: ExampleIn) -> tuple[list[Sample], str]:
    """The samples that it stored, and the name of the object or stage that they teach."""
    async with context.editing_cameras:
        status = context.camera(camera)
        picture = context.pictures.get(body.picture, status.spec)
        width, height = picture.still.size
        x1, y1, x2, y2 = body.box
        if min(x1, y1) < 0 or x2 > width or y2 > height:
            raise ConfigError(f"Keep the box inside the {width}×{height} picture.")
        if min(x2 - x1, y2 - y1) < _LEAST_SIDE_PX:
            raise ConfigError(f"Draw a box of at least {_LEAST_SIDE_PX} pixels each way.")
        example = _Example(context, picture, body, await Vocabulary.of(status))
        read = {"object": example.of_object, "class": example.of_class, "state": example.of_state}
        taught, answered = await read[body.kind](await catalogue(context))
        await run_in_threadpool(picture.put, context.store.blobs)
        samples = await run_in_threadpool(context.store.samples.add_all, answered)
    await context.site.learn_from(samples)
    return samples, taught


_Taught = tuple[str, list[tuple[Question, Answer]]]


class _Example:
    """Each of its public methods makes the camera ready for one kind, and says what to store."""

    def __init__(
        self, context: Context, picture: FrozenPicture, body: ExampleIn, vocabulary: Vocabulary
    ) -> None:
        self._context = context
        self._picture = picture
        self._body = body
        self._vocabulary = vocabulary
        self._classes_before = vocabulary.classes

    @property
    def _spec(self) -> CameraSpec:
        return self._context.camera(self._picture.spec.name).spec

    @property
    def _objects(self) -> tuple[str, ...]:
        detect = self._vocabulary.pipeline.detect
        return detect.labels if detect else ()

    async def of_object(self, entries: dict[str, Entry]) -> _Taught:
        if self._body.name == NOT_AN_OBJECT and (stage := self._vocabulary.pipeline.detect):
            return stage.name, [(self._question(stage.name, self._body.box), Answer(NOT_AN_OBJECT))]
        name = _spelled(check_class_name(tidy(self._body.name)), [*self._objects, *entries])
        if name not in self._objects:
            self._check_unused([name], None)
            await self._switch_on(self._spec, _lesson(entries, Lesson(name, LessonKind.OBJECT)))
        detect = self._vocabulary.pipeline.detect
        assert detect is not None
        return name, [(self._question(detect.name, self._body.box), Answer(name))]

    async def of_class(self, entries: dict[str, Entry]) -> _Taught:
        if self._body.stage is None:
            raise ConfigError("A class belongs to a stage, such as `type` or `owner`. Name one.")
        known = [*self._vocabulary.classes, *entries]
        name = _spelled(check_name(tidy(self._body.stage), "stage"), known)
        names = self._names(name, entries)
        self._check_unused(names, name)
        if self._vocabulary.classifier(name) is None:
            entry = entries.get(name)
            new = Lesson(name, LessonKind.CLASSES) if entry else self._new_stage(name)
            lesson = with_classes(_lesson(entries, new), {name: names})
            await self._switch_on(self._spec, lesson)
        stage = self._vocabulary.classifier(name)
        if stage is None or not (objects := self._vocabulary.objects_of(stage)):
            raise ConflictError(
                f"Nothing that this camera looks for reaches the stage {quoted(name)}. "
                "Choose another stage, or change what the camera looks for."
            )
        await self._add_classes(name, names)
        box = self._body.box
        found = self._picture.under(box)
        detect = self._vocabulary.pipeline.detect
        assert detect is not None
        if found and found.label in objects:
            answered = [(self._question(name, box), Answer(names[0]))]
        else:  # The detector missed it, or took it for something else.
            answered = [(self._question(detect.name, box), Answer(objects[0], kind=names[0]))]
        # To call a truck ours is also to call it a truck.
        while (upstream := self._vocabulary.classifier(stage.upstream)) is not None:
            given = found.attributes.get(upstream.name) if found else None
            if stage.select and (given is None or given.label != stage.select):
                answered.append((self._question(upstream.name, box), Answer(stage.select)))
            stage = upstream
        return name, answered

    async def of_state(self, entries: dict[str, Entry]) -> _Taught:
        if self._body.region is None:
            raise ConfigError("A state belongs to a region, such as `gate`. Name one.")
        spec = self._spec
        regions = {region.name: region for region in spec.regions if region.image is None}
        place = _spelled(check_name(tidy(self._body.region), "region"), regions)
        region = regions.get(place)
        name = tidy(self._body.stage or (region and self._stage_of(region)) or place)
        name = _spelled(check_name(name, "stage"), entries)
        names = self._names(name, entries)
        stage = self._vocabulary.classifier(name)
        size = self._picture.still.size
        if region is None:
            region = Region(place, self._body.box, frame_size=size, lesson=name)
            spec = check_camera(replace(spec, regions=(*spec.regions, region)))
        elif name != (region.lesson or (stage and stage.upstream == REGIONS and stage.name)):
            if region.lesson or self._stage_of(region):
                raise ConflictError(
                    f"The region {quoted(place)} has the states of "
                    f"{quoted(self._stage_of(region) or '')}. Draw a new region for these."
                )
            taken = (replace(x, lesson=name) if x == region else x for x in spec.regions)
            spec = replace(spec, regions=tuple(taken))
        if stage is None or spec != self._spec:
            lesson = _lesson(entries, Lesson(name, LessonKind.STATES))
            await self._switch_on(spec, with_classes(lesson, {name: names}))
        await self._add_classes(name, names)
        drawn_on = region.frame_size or self._context.camera(spec.name).size or size
        scaled = np.array(region.box) * np.tile(np.divide(size, drawn_on), 2)
        question = self._question(name, as_box(np.clip(scaled, 0, size * 2)))
        return name, [(replace(question, track=None, guess=None), Answer(names[0]))]

    def _stage_of(self, region: Region) -> str | None:
        stages = (x for x in self._vocabulary.pipeline.classifiers if x.upstream == REGIONS)
        own = (x.name for x in stages if x.regions is None or region.name in x.regions)
        return region.lesson or next(own, None)

    def _names(self, stage: str, entries: dict[str, Entry]) -> list[str]:
        """The example's class first."""
        known = [*self._vocabulary.classes.get(stage, ())]
        known += entries[stage].lesson.classes if stage in entries else ()
        names: list[str] = []
        for typed in (self._body.name, *self._body.others):
            names.append(_spelled(check_class_name(tidy(typed)), [*known, *names]))
        return list(dict.fromkeys(names))

    def _new_stage(self, name: str) -> Lesson:
        subjects = {kind or label: kind for label, kind in self._vocabulary.drawable()}
        subject = _spelled(tidy(self._body.subject or ""), subjects)
        if subject not in subjects:
            raise ConfigError(
                f"Say what the new stage {quoted(name)} tells apart, as its `subject`. "
                f"{suggestion(subject, subjects)}"
            )
        upstream = self._owners().get(subject) if subjects[subject] else None
        return Lesson(name, LessonKind.CLASSES, (), upstream, subject)

    def _owners(self) -> dict[str, str]:
        """The stage of each object and of each of their classes."""
        regional = {x.name for x in self._vocabulary.pipeline.classifiers if x.upstream == REGIONS}
        by_stage = self._vocabulary.classes.items()
        return {name: stage for stage, names in by_stage if stage not in regional for name in names}

    def _check_unused(self, names: Collection[str], stage: str | None) -> None:
        """Zones, alerts and drawn boxes go by the name alone."""
        owners = {name.casefold(): owner for name, owner in self._owners().items()}
        for name in set(names) - set(self._vocabulary.classes.get(stage or "", ())):
            if owner := owners.get(name.casefold()):
                raise ConflictError(
                    f"{quoted(name)} is already a name in the stage {quoted(owner)}. "
                    "Teach it there, or choose another name."
                )

    async def _switch_on(self, spec: CameraSpec, lesson: Lesson) -> None:
        await switch_on(self._context, [spec], lesson)
        self._vocabulary = await Vocabulary.of(self._context.camera(spec.name))

    async def _add_classes(self, stage: str, names: Collection[str]) -> None:
        """Even after a switching on, since the other cameras that share the stage need them."""
        for name in names:
            if name not in self._classes_before.get(stage, ()):
                await add_class(self._context, self._spec.name, stage, name)

    def _question(self, stage: str, box: Box) -> Question:
        return self._picture.question(stage, box, Reason.TAUGHT, self._spec)


def _spelled(typed: str, known: Collection[str]) -> str:
    """As it is already written, if only its letter case differs."""
    same = (name for name in known if name.casefold() == typed.casefold())
    return typed if typed in known else next(same, typed)


def _lesson(entries: dict[str, Entry], new: Lesson) -> Lesson:
    """The site's of that name, if it has one."""
    lesson = entries[new.name].lesson if new.name in entries else new
    if lesson.kind is not new.kind:
        raise ConflictError(
            f"{quoted(new.name)} is the name of another kind of lesson. Choose another name."
        )
    return lesson
