"""A network of the test's own: loopback, one veth pair with an address, and no route out.

Chromium will not connect WebRTC over loopback alone.
"""

import shlex
import shutil
import subprocess
from pathlib import Path

_ADDRESS = "10.99.0.1/24"


class Namespace:
    """Use as a context manager. Programs that `wrap` puts in `bin` run inside it."""

    def __init__(self, folder):
        self.bin = Path(folder)

    def __enter__(self):
        # `cat` holds the namespace open, and ends by itself if this process dies.
        command = ["unshare", "--map-root-user", "--net", "sh", "-c", "echo ready; exec cat"]
        self._holder = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self._holder.stdout.readline(), "These tests need unprivileged user namespaces."
        self._enter = ["nsenter", "-t", str(self._holder.pid), "-U", "-n", "--preserve-credentials"]
        self._ip("link add name near type veth peer name far")
        for link in ("lo", "near", "far"):
            self._ip(f"link set {link} up")
        self.set_address(True)
        return self

    def __exit__(self, *_):
        self._holder.communicate()

    def set_address(self, present):
        """Without its address only loopback is left."""
        self._ip(f"address {'add' if present else 'del'} {_ADDRESS} dev near")

    def wrap(self, program, path=None):
        found = shutil.which(program, path=path)
        assert found, f"These tests need {program}."
        script = self.bin / program
        script.write_text(f'#!/bin/sh\nexec {shlex.join([*self._enter, found])} "$@"\n')
        script.chmod(0o755)
        return script

    def _ip(self, arguments):
        subprocess.run([*self._enter, "ip", *arguments.split()], check=True)
