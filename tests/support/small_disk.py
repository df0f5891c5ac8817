"""A real file system of a few megabytes, in a mount namespace of the test's own."""

import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path


class SmallDisk:
    """Use as a context manager. A command that starts with `enter` finds it at `folder`."""

    def __init__(self, folder, size_mb):
        self.folder, self._size_mb = folder, size_mb

    def __enter__(self):
        self.folder.mkdir()
        # `cat` holds the namespace open, and ends by itself if this process dies.
        script = f'mount -t tmpfs -o size={self._size_mb}m small "$0" && echo ready && exec cat'
        command = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, self.folder]
        self._holder = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self._holder.stdout.readline(), "These tests need unprivileged user namespaces."
        pid = self._holder.pid
        self.enter = ["nsenter", "-t", str(pid), "-U", "-m", "-w", "--preserve-credentials"]
        self.outside = Path(f"/proc/{pid}/root{self.folder}")
        """The same folder, as this process reaches it."""
        return self

    def __exit__(self, *_):
        self._holder.communicate()

    @contextmanager
    def filled(self):
        """Yields a function that takes up whatever has been freed since."""

        def fill():
            with suppress(OSError):
                while True:
                    file.write(bytes(1 << 16))

        with (self.outside / "filler").open("wb", buffering=0) as file:
            fill()
            yield fill
        (self.outside / "filler").unlink()
