"""`driftline serve --ray` in a `RayCluster`."""

from contextlib import suppress

import httpx

from tests.support.ray_cluster import LIMIT_S
from tests.support.waiting import eventually


class RaySite:
    """What a person sees of it over HTTP."""

    def __init__(self, ray, client, arguments):
        self.ray, self.client, self._arguments = ray, client, arguments
        self.labels = {}

    def start(self):
        self.head = self.ray.driftline("head", "serve", *self._arguments)

        def is_up():
            assert self.head.poll() is None, self.ray.log("head")
            with suppress(httpx.TransportError):
                return self.client.get("/healthz").is_success

        eventually(is_up, LIMIT_S)

    def get(self, path, **params):
        return self.client.get(f"/api/{path}", params=params).raise_for_status().json()

    def node(self, name):
        return next((node for node in self.get("nodes") if node["name"] == name), {})

    def serves(self, camera, node):
        def on_time():
            status = self.get(f"cameras/{camera}")
            return (status["node"], status["state"]) == (node, "live") and status["frames"][
                "on_time"
            ]

        first = eventually(on_time, LIMIT_S)
        eventually(lambda: on_time() > first, LIMIT_S)

    def model(self, camera):
        (model,) = eventually(lambda: self.get("models", camera=camera))
        return model

    def questions(self, camera):
        """Three, since a model is not trained on every answer: some are held out to judge it."""
        eventually(lambda: len(self.get("samples", camera=camera)) >= 3, LIMIT_S)
        return self.get("samples", camera=camera, limit=3)

    def answer(self, questions):
        for sample in questions:
            path = f"/api/samples/{sample['id']}/label"
            self.client.put(path, json={"label": sample["guess"]}).raise_for_status()
            self.labels[sample["id"]] = sample["guess"]
