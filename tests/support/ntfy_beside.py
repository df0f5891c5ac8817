"""An `Ntfy` receiver in a network namespace, beside a server that runs there."""

import pickle
import subprocess
import sys
from pathlib import Path

from tests.support.ntfy import Ntfy, notification


class NtfyBeside:
    """Use as a context manager. It has the `server`, `url` and `notifications` of an `Ntfy`."""

    def __init__(self, namespace):
        self._python = namespace.wrap("python", Path(sys.executable).parent)

    def __enter__(self):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        command = [self._python, "-m", __name__]
        self._process = subprocess.Popen(command, cwd=Path(__file__).parents[2], **pipes)
        self.server, self.url, _ = self._ask(200)
        return self

    def __exit__(self, *_):
        self._process.communicate()

    @property
    def notifications(self):
        return [notification(request) for request in self._ask(self._status)[2]]

    def answer_with(self, status):
        self._ask(status)

    def _ask(self, status):
        self._status = status
        self._process.stdin.write(b"%d\n" % status)
        self._process.stdin.flush()
        return pickle.load(self._process.stdout)


if __name__ == "__main__":
    with Ntfy() as ntfy:
        for line in sys.stdin:
            ntfy.reply = lambda _, status=int(line): status
            pickle.dump((ntfy.server, ntfy.url, list(ntfy.taken)), sys.stdout.buffer)
            sys.stdout.flush()
