"""A real Mosquitto broker on loopback, and a subscriber that misses nothing while it is away."""

import getpass
import json
import os
import shutil
import socket
import subprocess
import uuid
from contextlib import contextmanager, suppress

import paho.mqtt.client as paho
import psutil

from tests.support.rtsp import free_port
from tests.support.waiting import eventually

USERNAME, PASSWORD = "driftline", "p@ss w/rd#1 "
STRANGER = "stranger"
"""Logs in with the same password, and may use no topic."""


class Mosquitto:
    """Use as a context manager. `tls` is a certificate and its key, for a second port."""

    def __init__(self, folder, tls=None):
        self.port, self.tls_port = free_port(), free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self.settings = {"url": self.url, "username": USERNAME, "password": PASSWORD}
        self.process = None
        self._folder = folder
        (folder / "acl").write_text(f"user {USERNAME}\ntopic readwrite #\n")
        (folder / "passwords").touch(0o600)
        for user in (USERNAME, STRANGER):
            command = ["mosquitto_passwd", "-b", folder / "passwords", user, PASSWORD]
            subprocess.run(command, check=True)
        lines = [
            f"user {getpass.getuser()}",
            f"password_file {folder / 'passwords'}",
            f"acl_file {folder / 'acl'}",
            "persistence true",
            f"persistence_location {folder}/",
            "max_queued_messages 100000",
            "max_packet_size 500000",
            "set_tcp_nodelay true",
            f"listener {self.port} 127.0.0.1",
        ]
        if tls:
            lines += (
                f"listener {self.tls_port} 127.0.0.1",
                f"certfile {tls[0]}",
                f"keyfile {tls[1]}",
            )
        (folder / "mosquitto.conf").write_text("\n".join(lines) + "\n")

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        program = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")
        assert program, "These tests need Mosquitto."
        log = self._folder / "mosquitto.log"
        with log.open("a") as out:
            command = [program, "-c", self._folder / "mosquitto.conf"]
            self.process = psutil.Popen(command, stdout=out, stderr=out)

        def is_listening():
            assert self.process.poll() is None, log.read_text()
            with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
                return True

        eventually(is_listening)

    def stop(self):
        if self.process.poll() is None:
            self.process.terminate()
            self.process.wait(60)

    @contextmanager
    def stopped(self):
        self.stop()
        try:
            yield
        finally:
            self.start()

    @contextmanager
    def frozen(self):
        """It takes connections and answers none."""
        self.process.suspend()
        try:
            yield
        finally:
            self.process.resume()

    @contextmanager
    def subscriber(self, *topics):
        subscriber = Subscriber(self.port, topics)
        try:
            yield subscriber
        finally:
            subscriber.client.disconnect()
            subscriber.client.loop_stop()

    def retained(self, *topics):
        """What a new subscriber is handed, by topic."""
        marker = f"marker/{uuid.uuid4().hex}"
        with self.subscriber(*topics, marker) as late:
            late.client.publish(marker, qos=1)
            eventually(lambda: late.payloads(marker))
            return {message.topic: message.payload for message in late.messages if message.retain}


class Subscriber:
    def __init__(self, port, topics):
        self.messages, granted = [], []
        version = paho.CallbackAPIVersion.VERSION2
        self.client = client = paho.Client(version, uuid.uuid4().hex, clean_session=False)
        client.username_pw_set(USERNAME, PASSWORD)
        client.reconnect_delay_set(1, 1)
        client.on_message = lambda _client, _data, message: self.messages.append(message)
        client.on_subscribe = lambda *_: granted.append(True)
        client.connect("127.0.0.1", port)
        client.subscribe([(topic, 1) for topic in topics])
        client.loop_start()
        eventually(lambda: granted)

    def payloads(self, topic):
        return [message.payload for message in list(self.messages) if message.topic == topic]

    def last(self, topic):
        return next(reversed(self.payloads(topic)), None)

    def events(self, prefix):
        return [json.loads(payload) for payload in self.payloads(f"{prefix}/events")]
