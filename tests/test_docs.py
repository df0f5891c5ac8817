"""Every link in the manual leads somewhere."""

import itertools
import re
from collections import Counter
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


@cache
def tokens_of(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def anchors_of(page):
    """As GitHub names them, where a repeated heading gets -1, -2 and so on."""
    tokens = tokens_of(page)
    counts = Counter()
    for opening, heading in itertools.pairwise(tokens):
        if opening.type == "heading_open":
            text = "".join(part.content for part in heading.children)
            name = re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-")
            yield f"{name}-{counts[name]}" if counts[name] else name
            counts[name] += 1


def broken_links(page):
    parts = (part for token in tokens_of(page) for part in token.children or ())
    for link in filter(None, (part.attrGet("href") or part.attrGet("src") for part in parts)):
        address = urlsplit(link)
        if address.scheme:
            continue
        target = page.parent / unquote(address.path) if address.path else page
        anchor = unquote(address.fragment)
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            yield link


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_anchor_and_image_resolves(page):
    assert list(broken_links(page)) == []


def test_broken_links_are_found_in_text_and_tables_but_not_in_code(tmp_path):
    (tmp_path / "other.md").write_text("## The `run` command, again\n\n```\n# A comment\n```\n")
    (tmp_path / "page.md").write_text(
        "# Top\n\n# Top\n\n"
        "[a](#top-1) [b](other.md#the-run-command-again) [c](https://example.org) `[d](code.md)`\n"
        "[e](other.md#a-comment) ![f](gone.png)\n\n"
        "| Page |\n|---|\n| [g](#bottom) |\n"
    )
    assert list(broken_links(tmp_path / "page.md")) == ["other.md#a-comment", "gone.png", "#bottom"]
