"""Puts the car park, the wind and the visitors together, one frame at a time."""

import numpy as np

from driftline.media.sample.quiet.car_park import draw_car_park
from driftline.media.sample.quiet.foliage import gust_at
from driftline.media.sample.quiet.people import Figure, draw_person
from driftline.media.sample.quiet.visitors import Timetable, Visitor
from driftline.media.sample.rendering import Rendering, Truth, draw_grain, finish_picture, truth_of
from driftline.media.sample.traffic import HEIGHT, WIDTH
from driftline.media.sources import SampleOptions, VisitOptions


class QuietScene:
    """A drawn car park whose every pixel follows from the seed and the time.

    `wind` is 0 for none, and 1 for a breeze. The truth lists the parked cars, then the visitors.
    """

    size = (WIDTH, HEIGHT)

    def __init__(
        self, seed: int = 0, visits: VisitOptions | None = None, wind: float = 1.0
    ) -> None:
        self.timetable = Timetable(seed, visits or VisitOptions())
        self._seed = seed
        self._wind = wind
        self._park = draw_car_park(seed)
        self._grain = draw_grain(np.random.default_rng(seed))

    @classmethod
    def from_options(cls, options: SampleOptions) -> "QuietScene":
        return cls(options.seed, options.visits, options.wind)

    def truth(self, time_s: float) -> Truth:
        objects = [("car", track, car.box) for track, car in enumerate(self._park.cars)]
        for visitor, figure, x in self._place(time_s):
            left, top, right, bottom = figure.box
            y = visitor.ground_y
            objects.append(("person", visitor.track, (x + left, y + top, x + right, y + bottom)))
        return truth_of(objects)

    def render(self, time_s: float) -> Rendering:
        rgb = self._park.ground.copy()
        strength = self._wind * gust_at(self._seed, time_s)
        for plant in self._park.plants:
            plant.paste(rgb, time_s, strength)
        for car in self._park.cars:
            car.sprite.paste(rgb, *car.box[:2])
        for visitor, figure, x in self._place(time_s):
            figure.sprite.paste(rgb, x, visitor.ground_y)
        finish_picture(rgb, self._grain, time_s)
        return Rendering(rgb, self.truth(time_s))

    def _place(self, time_s: float) -> list[tuple[Visitor, Figure, int]]:
        """Each visitor with their drawing and the x of their hips, the farthest first."""
        placed = []
        for visitor in sorted(self.timetable.between(time_s, time_s), key=lambda v: v.ground_y):
            x, pose = visitor.at(time_s)
            placed.append((visitor, draw_person(visitor.person, pose, visitor.direction), x))
        return placed
