"""One trace file for several engines, each of which has its own ids, partitions and clock."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from driftline.outputs.traces.records import Run, Trace
from driftline.outputs.traces.writer import TraceWriter


class MergedTraces:
    """Implements `TraceSink`. For the event loop."""

    def __init__(self, path: Path) -> None:
        self._writer = TraceWriter(path)
        self._ids = itertools.count(1)

    def write(self, entries: Sequence[Trace | Run], node: str = "", ahead_ns: int = 0) -> None:
        """A stage must come with its parent. `ahead_ns` is the node's clock less this one."""
        self._writer.write(list(self._adopted(entries, node, ahead_ns)))

    def close(self) -> None:
        self._writer.close()

    def _adopted(
        self, entries: Sequence[Trace | Run], node: str, ahead_ns: int
    ) -> Iterator[Trace | Run]:
        prefix = f"{node}/" if node else ""
        ids: dict[int | None, int | None] = {None: None}
        for entry in entries:
            if isinstance(entry, Run):
                yield replace(
                    entry,
                    partition=prefix + entry.partition,
                    start_ns=entry.start_ns - ahead_ns,
                    end_ns=entry.end_ns - ahead_ns,
                )
                continue
            ids[entry.id] = number = next(self._ids)
            details = dict(entry.details)
            if "partition" in details:
                details["partition"] = f"{prefix}{details['partition']}"
            yield replace(
                entry,
                id=number,
                parent_id=ids[entry.parent_id],
                timestamps={name: ns - ahead_ns for name, ns in entry.timestamps.items()},
                details=details,
            )
