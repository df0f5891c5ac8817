"""No route, field, flag, key or metric that a release has had may go.

`tests/surface/` has a list for each release, named for its commit, of what that release added.
`unreleased.txt` holds what has been added since. To bring it up to date, run

    .venv/bin/python -m tests.support.surface unreleased

which only ever adds lines. At a release, run that and rename the file. Never edit a release's list.
"""

import pytest

from tests.support.surface import LISTS, listed, surface


@pytest.fixture(scope="module")
def today(tmp_path_factory):
    return surface(tmp_path_factory.mktemp("surface"))


@pytest.mark.parametrize("path", sorted(LISTS.glob("*.txt")), ids=lambda path: path.stem)
def test_nothing_has_gone(path, today):
    gone = sorted(listed(path) - today)
    assert not gone, "\n".join(["Users rely on these, which have gone:", *gone])


def test_the_first_list_covers_every_interface():
    kinds = {item.split()[0] for item in listed(LISTS / "d585961.txt")}
    assert kinds == {"command", "file", "grpc", "http", "metric", "python", "result", "variable"}
