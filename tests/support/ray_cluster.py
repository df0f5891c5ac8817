"""Real Ray nodes, in network and process namespaces of their own, with no route out."""

import os
import secrets
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil

from tests.support.waiting import eventually

_HOST = "10.99.0.1"
ADDRESS = f"{_HOST}:6379"
TOKEN = "cluster-test-token"
LIMIT_S = 300
_BIN = Path(sys.executable).parent
_RELAY = """
import asyncio, sys

async def pipe(reader, writer):
    try:
        while data := await reader.read(65536):
            writer.write(data)
            await writer.drain()
    finally:
        writer.close()

async def relay(reader, writer):
    try:
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", 8080)
        await asyncio.gather(pipe(reader, far_writer), pipe(far_reader, writer))
    except OSError:
        writer.close()

async def main():
    await (await asyncio.start_unix_server(relay, sys.argv[1])).serve_forever()

asyncio.run(main())
"""


class RayCluster:
    """Use as a context manager. Ray's own head has no CPUs, so it gets no engine."""

    def __init__(self, **environment):
        self._environment = environment
        self._nodes = {}

    def __enter__(self):
        # Not under pytest's folder, whose path is too long for Ray's sockets.
        self.folder = Path(tempfile.mkdtemp(prefix="dl-"))
        (self.folder / "token").write_text(secrets.token_hex(32))
        # Without this file Ray's head asks cloud metadata services where it runs.
        (self.folder / "ray_bootstrap_config.yaml").write_text("{}")
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
        self._environment = os.environ | {
            "HOME": str(self.folder),
            "XDG_CACHE_HOME": str(cache),
            "HF_HUB_OFFLINE": "1",
            "DRIFTLINE_TOKEN": TOKEN,
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN_PATH": str(self.folder / "token"),
            "RAY_USAGE_STATS_ENABLED": "0",
            # Ray also reports that statistics are off. This is no address, so that goes nowhere.
            "RAY_USAGE_STATS_REPORT_URL": "off",
            "RAY_worker_niceness": "0",
            "RAY_enable_worker_prestart": "false",
            **self._environment,
        }
        # `cat` is the first process, and all the others end with it, however this one ends.
        isolated = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--mount-proc"]
        network = f"ip link set lo up && ip address add {_HOST}/32 dev lo"
        command = [*isolated, "sh", "-c", f"{network} && echo ready && exec cat"]
        self._holder = psutil.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        try:
            assert self._holder.stdout.readline(), "These tests need unprivileged user namespaces."
            self.spawn("relay", sys.executable, "-c", _RELAY, self.folder / "http")
            head = ["--head", "--port=6379", "--include-dashboard=false", "--no-monitor"]
            self._start("ray-head", *head, "--num-cpus=0", f"--temp-dir={self.folder}/ray")
            self.wait_for("ray-head")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for name in self._nodes:
            self.thaw(name)
        self._holder.communicate()
        shutil.rmtree(self.folder, ignore_errors=True)

    def add_node(self, name, cpus=1, gpus=0):
        """`gpus` are only declared."""
        self._start(name, f"--address={ADDRESS}", f"--num-cpus={cpus}", f"--num-gpus={gpus}")

    def wait_for(self, name):
        def is_started():
            assert self._nodes[name].poll() is None, self.log(name)
            return "Ray runtime started" in self.log(name)

        eventually(is_started, LIMIT_S)

    def keep_running(self, name):
        """As a service manager would: Ray ends a node that was frozen for about a minute."""
        if self._nodes[name].poll() is not None:
            self.add_node(name)

    def kill(self, name):
        kill_tree(self._nodes.pop(name))

    def freeze(self, name):
        for process in self.processes(name):
            with suppress(psutil.NoSuchProcess):
                process.suspend()

    def thaw(self, name):
        for process in reversed(self.processes(name)):
            with suppress(psutil.NoSuchProcess):
                process.resume()

    def processes(self, name):
        node = self._nodes[name]
        return [node, *node.children(recursive=True)] if node.poll() is None else []

    def spawn(self, name, *command):
        (first,) = self._holder.children()
        enter = ["nsenter", f"-t{first.pid}", "-U", "-n", "-p", "-m", "--preserve-credentials"]
        with (self.folder / f"{name}.log").open("w") as log:
            return psutil.Popen(
                [*enter, *map(str, command)],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=self._environment,
            )

    def driftline(self, name, *arguments):
        return self.spawn(name, _BIN / "driftline", *arguments, "--ray", ADDRESS)

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    @contextmanager
    def client(self):
        """For a server on the default port in there."""
        transport = httpx.HTTPTransport(uds=str(self.folder / "http"))
        headers = {"Authorization": f"Bearer {TOKEN}"}
        with httpx.Client(
            transport=transport, base_url="http://127.0.0.1:8080", headers=headers, timeout=LIMIT_S
        ) as client:
            yield client

    def _start(self, name, *options):
        common = ["--block", "--disable-usage-stats", "--object-store-memory=100000000"]
        place = [f"--node-name={name}", f"--node-ip-address={_HOST}", "--include-log-monitor=false"]
        ports = ["--min-worker-port=0", "--max-worker-port=0", "--dashboard-agent-listen-port=0"]
        self._nodes[name] = self.spawn(
            name, _BIN / "ray", "start", *common, *place, *ports, *options
        )


def kill_tree(process):
    for each in process.children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            each.kill()
    process.kill()
    process.wait()
