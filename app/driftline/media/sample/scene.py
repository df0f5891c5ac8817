"""Puts the street, the traffic and the weather together, one frame at a time."""

from dataclasses import dataclass

import cv2
import numpy as np

from driftline.domain.arrays import Floats, Image, Ints
from driftline.media.sample.backdrop import draw_backdrop
from driftline.media.sample.sprites import BEAM, Sprite, light_vehicle
from driftline.media.sample.traffic import HEIGHT, WIDTH, Flow, Kind, Script, Traffic, Vehicle
from driftline.media.sample.vehicles import draw_vehicle, vehicle_size
from driftline.media.sample.weather import HELD, Weather, weather_at
from driftline.media.sources import DEFAULT_CYCLE_S, SampleOptions

MIN_VISIBLE_PIXELS = 12
"""A vehicle with less of its length in the picture is not in the truth."""

_SPARE_ROWS = 120
_GRAIN_LEVELS = 7


@dataclass(frozen=True, slots=True, eq=False)
class Truth:
    boxes: Floats
    """N × 4, as x1, y1, x2, y2, cut to the picture."""
    classes: tuple[Kind, ...]
    tracks: Ints
    visible: Floats
    """The share of each vehicle that is inside the picture."""


@dataclass(frozen=True, slots=True, eq=False)
class Rendering:
    rgb: Image
    truth: Truth


class SampleScene:
    """A drawn road whose every pixel follows from the seed and the time. For one thread at a time.

    `condition` holds `day`, `night` or `rain`. None goes through them in `cycle_s` seconds,
    beginning `start_s` into the cycle. `traffic` replaces the endless flow, with a `Script`.
    """

    size = (WIDTH, HEIGHT)

    def __init__(
        self,
        seed: int = 0,
        condition: str | None = None,
        cycle_s: float = DEFAULT_CYCLE_S,
        start_s: float = 0.0,
        traffic: Traffic | None = None,
    ) -> None:
        self._held = None if condition is None else HELD[condition]
        self._cycle_s = cycle_s
        self._start_s = start_s
        self._traffic = traffic or Flow(seed)
        self._backdrop = draw_backdrop(seed)
        self._grain, self._streaks = _draw_overlays(np.random.default_rng(seed))
        self._weather = Weather()
        self._street = self._backdrop.day
        self._sprites: dict[Vehicle, Sprite] = {}

    @classmethod
    def from_options(cls, options: SampleOptions) -> "SampleScene":
        """The scene that a source shows: pass `parse_source(text).sample`."""
        if options.view == "empty":
            return cls(options.seed, "day", traffic=Script())
        return cls(options.seed, options.view, options.cycle_s, options.start_s)

    def weather(self, time_s: float) -> Weather:
        return self._held or weather_at((time_s + self._start_s) / self._cycle_s)

    def truth(self, time_s: float) -> Truth:
        """The truth alone, which costs no drawing."""
        return _truth(self._place(time_s))

    def render(self, time_s: float) -> Rendering:
        weather = self.weather(time_s)
        if weather != self._weather:
            self._weather = weather
            self._street = self._light_street(weather)
            self._sprites = {}
        placed = self._place(time_s)
        rgb = self._street.copy()
        for vehicle, (left, top, _, _) in placed:
            self._sprite(vehicle).paste(rgb, left, top)
        if len(self._sprites) > len(placed):
            self._sprites = {vehicle: self._sprites[vehicle] for vehicle, _ in placed}

        # A window that jumps about a taller sheet gives fresh rain and noise for one addition each.
        row = round(time_s * 1000) * 7919 % 1009 % _SPARE_ROWS
        if weather.rain:
            cv2.scaleAdd(self._streaks[row : row + HEIGHT], weather.rain, rgb, rgb)
        cv2.add(rgb, self._grain[row : row + HEIGHT], rgb)
        _mark_synthetic(rgb)
        return Rendering(rgb, _truth(placed))

    def _place(self, time_s: float) -> list[tuple[Vehicle, tuple[int, int, int, int]]]:
        """Each vehicle with its whole box, far lane first. Some light the road from outside."""
        lanes = self._backdrop.lanes
        placed = []
        for vehicle, x in sorted(self._traffic.at(time_s, lanes), key=lambda pair: pair[0].lane):
            lane = lanes[vehicle.lane]
            width, height = vehicle_size(vehicle.kind, lane.scale)
            left = round(x - width / 2)
            if -width - BEAM < left < WIDTH + BEAM:
                placed.append(
                    (vehicle, (left, lane.ground_y - height, left + width, lane.ground_y))
                )
        return placed

    def _sprite(self, vehicle: Vehicle) -> Sprite:
        if vehicle not in self._sprites:
            lane = self._backdrop.lanes[vehicle.lane]
            drawing = draw_vehicle(vehicle.kind, vehicle.paint, vehicle.style, lane.scale)
            self._sprites[vehicle] = light_vehicle(drawing, lane.direction, self._weather)
        return self._sprites[vehicle]

    def _light_street(self, weather: Weather) -> Image:
        views = self._backdrop
        if weather.rain:
            return _blend(views.day, views.rain, weather.rain)
        if weather.darkness <= 0.5:
            return _blend(views.day, views.sunset, 2 * weather.darkness)
        return _blend(views.sunset, views.night, 2 * weather.darkness - 1)


def _blend(start: Image, end: Image, share: float) -> Image:
    return np.asarray(cv2.addWeighted(start, 1 - share, end, share, 0), np.uint8)


def _truth(placed: list[tuple[Vehicle, tuple[int, int, int, int]]]) -> Truth:
    seen = [
        (vehicle, box)
        for vehicle, box in placed
        if min(box[2], WIDTH) - max(box[0], 0) >= MIN_VISIBLE_PIXELS
    ]
    whole = np.array([box for _, box in seen], np.float32).reshape(-1, 4)
    boxes = np.clip(whole, 0, WIDTH)
    return Truth(
        boxes=boxes,
        classes=tuple(vehicle.kind for vehicle, _ in seen),
        tracks=np.array([vehicle.track for vehicle, _ in seen], np.int64),
        visible=(boxes[:, 2] - boxes[:, 0]) / (whole[:, 2] - whole[:, 0]),
    )


def _draw_overlays(rng: np.random.Generator) -> tuple[Image, Image]:
    shape = (HEIGHT + _SPARE_ROWS, WIDTH, 3)
    grain = np.repeat(rng.integers(0, _GRAIN_LEVELS, (*shape[:2], 1), np.uint8), 3, axis=2)
    streaks = np.zeros(shape, np.uint8)
    for x, y, length, level in rng.integers((0, 0, 8, 18), (WIDTH, shape[0], 22, 56), (900, 4)):
        tip = (int(x - length // 4), int(y + length))
        cv2.line(streaks, (int(x), int(y)), tip, (int(level),) * 3, 1, cv2.LINE_AA)
    return grain, streaks


def _mark_synthetic(rgb: Image) -> None:
    rgb[8:28, 8:108] //= 3
    cv2.putText(
        rgb, "SYNTHETIC", (15, 23), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (255,) * 3, 1, cv2.LINE_AA
    )
