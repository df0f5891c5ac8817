"""Field types that several requests and replies share."""

from typing import Annotated, Any, TypeAlias, TypeVar
from urllib.parse import unquote

from fastapi import Path, Query
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from driftline.domain.boxes import Box
from driftline.domain.scores import Measure, Score

M = TypeVar("M", bound=BaseModel)


def _check_name(name: str) -> str:
    if name in (".", ".."):
        raise ValueError("no URL can hold the names . and .., so choose another")
    return name


def _check_box(box: Box) -> Box:
    if box[2] <= box[0] or box[3] <= box[1]:
        raise ValueError("a box is x1, y1, x2, y2, with x1 < x2 and y1 < y2")
    return box


Name: TypeAlias = Annotated[str, Field(min_length=1, max_length=200), AfterValidator(_check_name)]
Text: TypeAlias = Annotated[str, Field(max_length=2000, pattern=r"^[^\x00]*$")]
InPath: TypeAlias = Annotated[str, Path(), AfterValidator(unquote)]
CameraFilter: TypeAlias = Annotated[Text | None, Query(description="Leave out for all cameras.")]
Pixel: TypeAlias = Annotated[float, Field(ge=-1e5, le=1e5)]
BoxIn: TypeAlias = Annotated[tuple[Pixel, Pixel, Pixel, Pixel], AfterValidator(_check_box)]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class ScoreOut(BaseModel):
    """A figure, with its sample count and its 95% interval."""

    value: float
    count: int
    low: float
    high: float
    measure: Measure


def score_out(score: Score | None) -> ScoreOut | None:
    if score is None:
        return None
    low, high = score.interval
    value = round(score.value, 4)
    return filled(ScoreOut, score, value=value, low=round(low, 4), high=round(high, 4))


def filled(reply: type[M], *sources: object, **given: Any) -> M:
    """Each field that is not `given` comes from the first source with an attribute of its name."""
    for name in reply.model_fields.keys() - given.keys():
        given[name] = next(getattr(each, name) for each in sources if hasattr(each, name))
    return reply(**given)
