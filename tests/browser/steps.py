"""What people do on every page, and a webhook for the server to call."""

import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

HOSTILE = "<img onerror=alert(1) src=x>/../=1+1"
RECEIVE = """
import sys
from tests.support.receiver import Receiver
with Receiver() as receiver:
    receiver.reply = lambda request: 204 if request.is_signed else 401
    print(receiver.url, flush=True)
    sys.stdin.read()
"""


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def go(page, tab):
    if tab in ("Label", "Lessons", "Models"):
        go(page, "Learning")
        page.get_by_role("group", name="Learning").get_by_role("link", name=tab).click()
    elif tab == "Events":
        go(page, "Review")
        page.get_by_role("group", name="Review").get_by_role("link", name=tab).click()
    else:
        page.get_by_role("navigation").get_by_role("link", name=tab).click()


def open_camera(page, name):
    go(page, "Cameras")
    page.get_by_role("link", name=name, exact=True).click()


@contextmanager
def webhook(namespace):
    """The address of a receiver beside the server, which takes only signed requests."""
    python = namespace.wrap("python", Path(sys.executable).parent)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([python, "-c", RECEIVE], cwd=Path(__file__).parents[2], **pipes) as run:
        yield run.stdout.readline().strip()


def forgive_picture_of(page, removed_camera):
    """One may have been on its way, and Chromium logs that it was not found."""
    path = f"/{removed_camera}/snapshot"
    page.errors[:] = [x for x in page.errors if not (path in str(x) and "404" in str(x))]
