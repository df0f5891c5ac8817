"""Puts the street, the traffic and the weather together, one frame at a time."""

import cv2
import numpy as np

from driftline.domain.arrays import Image
from driftline.media.sample.backdrop import draw_backdrop
from driftline.media.sample.depot import FleetFlow, draw_depot
from driftline.media.sample.rendering import (
    OVERLAY_ROWS,
    PixelBox,
    Rendering,
    Truth,
    draw_grain,
    finish_picture,
    overlay_at,
    truth_of,
)
from driftline.media.sample.sprites import BEAM, Sprite, light_vehicle
from driftline.media.sample.traffic import HEIGHT, WIDTH, Flow, Script, Traffic, Vehicle
from driftline.media.sample.vehicles import draw_vehicle, vehicle_size
from driftline.media.sample.weather import HELD, Weather, weather_at
from driftline.media.sources import DEFAULT_CYCLE_S, SampleOptions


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
        has_depot: bool = False,
    ) -> None:
        self._has_depot = has_depot
        self._held = None if condition is None else HELD[condition]
        self._cycle_s = cycle_s
        self._start_s = start_s
        self._traffic = traffic or (FleetFlow(seed) if has_depot else Flow(seed))
        self._backdrop = draw_backdrop(seed)
        rng = np.random.default_rng(seed)
        self._grain = draw_grain(rng)
        self._streaks = _draw_streaks(rng)
        self._weather = Weather()
        self._street = self._backdrop.day
        self._sprites: dict[Vehicle, Sprite] = {}

    @classmethod
    def from_options(cls, options: SampleOptions) -> "SampleScene":
        """The road that a source shows: pass `parse_source(text).sample`."""
        if options.view == "empty":
            return cls(options.seed, "day", traffic=Script(), has_depot=options.has_depot)
        timing = options.cycle_s, options.start_s
        return cls(options.seed, options.view, *timing, has_depot=options.has_depot)

    def weather(self, time_s: float) -> Weather:
        return self._held or weather_at((time_s + self._start_s) / self._cycle_s)

    def truth(self, time_s: float) -> Truth:
        """The truth alone, which costs no drawing."""
        return _truth(self.place(time_s))

    def render(self, time_s: float) -> Rendering:
        weather = self.weather(time_s)
        if weather != self._weather:
            self._weather = weather
            self._street = self._light_street(weather)
            self._sprites = {}
        placed = self.place(time_s)
        rgb = self._street.copy()
        if self._has_depot:
            draw_depot(rgb, time_s, weather.darkness)
        for vehicle, (left, top, _, _) in placed:
            self._sprite(vehicle).paste(rgb, left, top)
        if len(self._sprites) > len(placed):
            self._sprites = {vehicle: self._sprites[vehicle] for vehicle, _ in placed}

        if weather.rain:
            cv2.scaleAdd(overlay_at(self._streaks, time_s), weather.rain, rgb, rgb)
        finish_picture(rgb, self._grain, time_s)
        return Rendering(rgb, _truth(placed))

    def place(self, time_s: float) -> list[tuple[Vehicle, PixelBox]]:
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


def _truth(placed: list[tuple[Vehicle, PixelBox]]) -> Truth:
    return truth_of([(vehicle.kind, vehicle.track, box) for vehicle, box in placed])


def _draw_streaks(rng: np.random.Generator) -> Image:
    shape = (OVERLAY_ROWS, WIDTH, 3)
    streaks = np.zeros(shape, np.uint8)
    for x, y, length, level in rng.integers((0, 0, 8, 18), (WIDTH, shape[0], 22, 56), (900, 4)):
        tip = (int(x - length // 4), int(y + length))
        cv2.line(streaks, (int(x), int(y)), tip, (int(level),) * 3, 1, cv2.LINE_AA)
    return streaks
