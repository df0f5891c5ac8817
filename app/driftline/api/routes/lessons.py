"""What a camera looks for, teaching from a picture, and the site's lessons."""

import base64

from fastapi import APIRouter
from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool

from driftline.api.context import Ctx
from driftline.api.fields import Body, InPath, Name, Text
from driftline.api.frozen_pictures import event_picture, live_picture
from driftline.api.teaching import editing
from driftline.api.teaching.catalogue import entry_named, switch_off, switch_on
from driftline.api.teaching.examples import ExampleIn, teach
from driftline.api.teaching.objects import ObjectOut, objects_for
from driftline.api.teaching.progress import LessonOut, lessons_out
from driftline.domain.boxes import Box
from driftline.domain.pipeline import UNKNOWN

router = APIRouter(prefix="/api", tags=["lessons"])
_CLASS = "/lessons/{lesson}/classes/{name}"


class PictureIn(Body):
    event: Text | None = Field(None, description="Leave out for the camera's newest frame.")


class SeenOut(BaseModel):
    box: Box
    label: str
    classes: dict[str, str]
    region: str | None


class PictureOut(BaseModel):
    """`image` is a data URL, `time` the camera's seconds, and `objects` what was reported."""

    id: str
    image: str
    width: int
    height: int
    time: float
    objects: list[SeenOut]


class ExampleOut(BaseModel):
    """`lesson` is null for an object that the camera's pipeline or teacher has."""

    samples: list[int]
    lesson: LessonOut | None


class NewName(Body):
    name: Name
    merge: bool = Field(False, description="It joins the class or object that has this name.")


class Edited(BaseModel):
    in_site_file: list[str] = Field(description="Destinations to change in the site file too.")


@router.get("/cameras/{name}/objects")
async def list_objects(name: InPath, context: Ctx) -> list[ObjectOut]:
    """The choices for the camera's `looks_for`."""
    return await run_in_threadpool(objects_for, context.camera(name).spec, context.store.cache_dir)


@router.post("/cameras/{name}/pictures", status_code=201)
async def hold_picture(name: InPath, body: PictureIn, context: Ctx) -> PictureOut:
    """Hold a picture to teach from. Nothing is stored until an example is drawn on it."""
    camera = context.camera(name)
    if body.event is None:
        picture = await live_picture(context.site, camera)
    else:
        picture, _ = await event_picture(context.site, context.store, camera, body.event)
    still = picture.still
    return PictureOut(
        id=context.pictures.keep(picture),
        image=f"data:image/jpeg;base64,{base64.b64encode(still.jpeg).decode()}",
        width=still.size[0],
        height=still.size[1],
        time=still.result.time_s,
        objects=[
            SeenOut(
                box=found.box,
                label=found.label,
                classes={s: a.label for s, a in found.attributes.items() if a.label != UNKNOWN},
                region=found.region,
            )
            for found in picture.objects
        ],
    )


@router.post("/cameras/{name}/examples", status_code=201)
async def add_example(name: InPath, body: ExampleIn, context: Ctx) -> ExampleOut:
    """Replies once it is on the disk. A new name is added, and its lesson switched on."""
    samples, taught = await teach(context, name, body)
    lesson = next(iter(await lessons_out(context, taught)), None)
    return ExampleOut(samples=[sample.id for sample in samples], lesson=lesson)


@router.get("/lessons")
async def list_lessons(context: Ctx) -> list[LessonOut]:
    return await lessons_out(context)


@router.put("/cameras/{name}/lessons/{lesson}", status_code=204)
async def share(name: InPath, lesson: InPath, context: Ctx) -> None:
    """The first time that a pipeline's own stage is shared, the cameras that taught it join."""
    async with context.editing_cameras:
        entry = await entry_named(context, lesson)
        teachers = [] if entry.is_stored else (await lessons_out(context, lesson))[0].taught_on
        specs = [context.camera(each).spec for each in dict.fromkeys([name, *teachers])]
        await switch_on(context, specs, entry.lesson)


@router.delete("/cameras/{name}/lessons/{lesson}", status_code=204)
async def stop_sharing(name: InPath, lesson: InPath, context: Ctx) -> None:
    """Its examples stay with the lesson."""
    async with context.editing_cameras:
        await switch_off(context, context.camera(name).spec, lesson)


@router.patch(_CLASS)
async def rename_class(lesson: InPath, name: InPath, body: NewName, context: Ctx) -> Edited:
    """Answers, models, zones, lines and alert filters follow. Past events keep the old name."""
    changed = await editing.change_class(context, lesson, name, body.name, merge=body.merge)
    return Edited(in_site_file=changed)


@router.delete(_CLASS)
async def remove_class(lesson: InPath, name: InPath, context: Ctx) -> Edited:
    """Its examples are deleted. 409 names a zone, line or destination that takes nothing else."""
    return Edited(in_site_file=await editing.change_class(context, lesson, name, None))


@router.delete("/lessons/{lesson}")
async def remove_lesson(lesson: InPath, context: Ctx) -> Edited:
    """With its examples and its regions, on every camera."""
    return Edited(in_site_file=await editing.remove_lesson(context, lesson))
