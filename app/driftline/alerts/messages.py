"""What a person reads on their phone."""

from collections import Counter
from collections.abc import Sequence

from driftline.domain.events import Event
from driftline.domain.site_settings import SiteSettings
from driftline.domain.visits import PERSON
from driftline.outputs.phone import Message

_LATE_S = 120.0
"""Beyond the wait for a confirmation and a retry or two, a reader must not think it is now."""
_SUMMARY_LINES = 5
"""With the longest names, these still fit Pushover's 1,024 characters."""
_LONGEST_TEXT = 500
"""A camera's error can be of any length."""


def event_message(event: Event, site: SiteSettings, now: float) -> Message:
    when = f"At {site.local(event.at):%H:%M:%S}."
    if now - event.at > _LATE_S:
        when = f"Sent late: this happened on {_day_and_time(event.at, site)}."
    text = f"{event.text[:_LONGEST_TEXT].removesuffix('.')}. {when}"
    return Message(_subject(event), text, site.link(event))


def summary_message(events: Sequence[Event], site: SiteSettings) -> Message:
    """For those that waited through an outage. People come first."""
    times = [event.at for event in events]
    counts = Counter(map(_subject, events))
    people = {_subject(event) for event in events if event.label == PERSON}
    subjects = sorted(counts, key=lambda subject: (subject not in people, -counts[subject]))
    lines = [f"From {_day_and_time(min(times), site)} to {_day_and_time(max(times), site)}:"]
    lines += [f"{subject} ({counts[subject]})" for subject in subjects[:_SUMMARY_LINES]]
    if others := sum(counts[subject] for subject in subjects[_SUMMARY_LINES:]):
        lines.append(f"Others ({others})")
    title = f"{len(events)} alerts could not be sent in time"
    return Message(title, "\n".join(lines), site.link())


def _subject(event: Event) -> str:
    what = event.what or event.kind.value
    # What was taught about a person, such as `staff`, must not hide that it is one.
    if event.label == PERSON and what != PERSON:
        what = f"{PERSON}, {what}"
    return f"{event.camera}: {what}"


def _day_and_time(at: float, site: SiteSettings) -> str:
    local = site.local(at)
    return f"{local:%a} {local.day} {local:%b} at {local:%H:%M}"
