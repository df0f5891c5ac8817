"""A cluster's nodes, as the dashboard and the metrics show them."""

from collections import Counter
from collections.abc import Mapping, Sequence

from driftline.cluster.member import Member
from driftline.domain.clips import ClipOutcome
from driftline.domain.events import EventKind
from driftline.domain.latencies import Latencies
from driftline.domain.status import NodeStatus
from driftline.domain.vitals import SiteVitals


def node_statuses(members: Sequence[Member], tutors: Mapping[str, str]) -> list[NodeStatus]:
    names = {member.id: member.name for member in members}
    # A machine that was restarted is a new one to Ray, and takes the place of the lost one here.
    by_name = {each.name: each for each in sorted(members, key=lambda m: m.phase != "lost")}
    return [
        _status(by_name[name], names.get(tutors.get(by_name[name].id, "")))
        for name in sorted(by_name)
    ]


def total(parts: Sequence[SiteVitals]) -> SiteVitals:
    events: Counter[tuple[str, EventKind]] = Counter()
    restarts: Counter[str] = Counter()
    clips: Counter[tuple[str, ClipOutcome]] = Counter()
    for part in parts:
        clips.update(part.clips)
        events.update(part.events)
        restarts.update(part.restarts)
    return SiteVitals(
        events,
        sum(part.waiting_events for part in parts),
        sum(part.dropped_events for part in parts),
        sum(part.dropped_snapshots for part in parts),
        restarts,
        clips,
        Latencies.total(*(part.latencies for part in parts)),
    )


def _status(member: Member, tutor: str | None) -> NodeStatus:
    state = None if member.is_lost else member.state
    return NodeStatus(
        member.name,
        member.phase,
        member.machine.cores,
        member.machine.gpus,
        round(state.headroom, 3) if state else None,
        tuple(state.cameras) if state else (),
        tutor,
        state.tutored if state else 0,
        state.dropped_results if state else 0,
        member.error,
        member.noun,
        state.pid if state else None,
        member.machine.core_ids,
    )
