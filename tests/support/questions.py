"""Labelling questions with everything but what a test cares about filled in."""

from dataclasses import replace

from driftline.domain.samples import Question, Reason, SampleKind


def question(**changes) -> Question:
    crop = Question(
        camera="gate",
        stage="type",
        kind=SampleKind.CROP,
        reason=Reason.UNCERTAIN,
        asked_at=100.0,
        frame=7,
        image_key="frames/a.jpg",
        width=640,
        height=480,
        box=(10.0, 20.0, 50.0, 60.0),
        guess="car",
    )
    return replace(crop, **changes)
