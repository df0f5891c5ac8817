"""`driftline serve --engines 2`, as a user runs it."""

import os
import signal
from contextlib import contextmanager

import httpx

from tests.support.command import started
from tests.support.waiting import LIMIT_S, eventually

TOKEN = "a-token-for-two-engines"


class TwoEngines:
    """`client` is logged in as an admin, `process` is the head, and `log` is its log's file."""

    def __init__(self, process, client, log):
        self.process = process
        self.client = client
        self.log = log

    def get(self, path):
        return self.client.get(f"/api/{path}").raise_for_status().json()

    def camera(self, name):
        return next(each for each in self.get("cameras") if each["name"] == name)

    def engine(self, name):
        return next(each for each in self.get("nodes") if each["name"] == name)

    def serves(self, name):
        """Waits for one more frame of it on time, and returns its engine's name."""
        before = self.camera(name)["frames"]["on_time"]
        eventually(lambda: self.camera(name)["frames"]["on_time"] > before)
        return self.camera(name)["node"]

    def signal(self, engine, number):
        """Returns the process's id."""
        pid = self.engine(engine)["pid"]
        os.kill(pid, number)
        return pid


@contextmanager
def two_engines(data_dir, *arguments, before="", **environment):
    """With no source among `arguments`, it has only its stored cameras."""
    log = data_dir.parent / f"{data_dir.name}.log"
    flags = "--engines", 2, "--port", 0, "--no-sample", "--data-dir", data_dir
    environment = {"DRIFTLINE_TOKEN": TOKEN, **environment}
    with started("serve", *flags, *arguments, log=log, before=before, **environment) as process:

        def address():
            assert process.poll() is None, log.read_text()
            return log.read_text().partition("Driftline is running. Open ")[2].partition("\n")[0]

        url = httpx.URL(eventually(address)).join("/")
        headers = {"Authorization": f"Bearer {TOKEN}"}
        with httpx.Client(
            base_url=url, headers=headers, timeout=LIMIT_S, trust_env=False
        ) as client:
            yield TwoEngines(process, client, log)
        if process.poll() is None:
            process.send_signal(signal.SIGTERM)
            assert process.wait(LIMIT_S) == 0, log.read_text()
    assert "Traceback" not in log.read_text(), log.read_text()
