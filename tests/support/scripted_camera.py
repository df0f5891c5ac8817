"""An event detector that is shown scripted objects, on a clock of its own."""

import json

from driftline.analytics.event_detector import EventDetector
from driftline.domain.layout import Layout, Line, Zone
from driftline.domain.results import Attribute, FoundObject, FrameResult, Status

SIZE, STEP_S = 1000, 0.2
YARD = Zone("yard", ((0.5, 0.0), (1.0, 0.0), (1.0, 1.0), (0.5, 1.0)), dwell_s=30)
GATE = Line("gate", (0.5, 0.8), (0.5, 0.2))


def car(x, track=1, y=500, kind="car", side=100, score=0.9, sure=0.9, **fields):
    box = (x - side / 2, y - side, x + side / 2, y)
    return FoundObject(box, "vehicle", score, track, {"type": Attribute(kind, sure)}, **fields)


class Camera:
    def __init__(self, **layout):
        self.layout, self.now_s, self.events, self.revisions = Layout(**layout), 1000.0, [], []
        self.detector = EventDetector("cam", self.layout, {}, self.now_s)

    def show(self, *objects, seconds=STEP_S, step_s=STEP_S, status=Status.ON_TIME):
        for _ in range(max(round(seconds / step_s), 1)):
            self.now_s += step_s
            result = FrameResult("cam", 0, self.now_s, status, 1.0, SIZE, SIZE, {}, objects)
            self._keep(self.detector.see(result, self.now_s, self.now_s))

    def drive(self, start, end, *others, **settings):
        for x in range(start, end, 25 if end > start else -25):
            self.show(car(x, **settings), *others)

    def teach(self, *objects, ago_s=1.0, alone=False):
        then_s = self.now_s - ago_s
        self._keep(self.detector.teach(objects, (SIZE, SIZE), then_s, then_s, alone=alone))

    def restart(self, after_s=60, **layout):
        self.now_s += after_s
        self.layout = Layout(**layout) if layout else self.layout
        memory = json.loads(json.dumps(self.detector.memory()))
        self.detector = EventDetector("cam", self.layout, memory, self.now_s)

    @property
    def texts(self):
        return [event.text for event in self.events]

    def _keep(self, brought):
        if brought:
            self.events += brought.events
            self.revisions += brought.revisions
