"""Reads a trace file of Driftline's or of Triton's, as far as it is whole."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from driftline.config.text_file import mistake
from driftline.outputs.traces.records import Run, Trace

_OPENING = re.compile(r"\s*\[\s*")
_BETWEEN = re.compile(r"\s*,?\s*")
_ADVICE = "Name a file that --trace-file wrote."


class _Timestamp(BaseModel):
    name: str
    ns: Annotated[int, Field(ge=0, lt=2**64)]


class _TracedTensor(BaseModel):
    name: str
    shape: str
    dtype: str
    data: str


class _Record(BaseModel):
    model_config = ConfigDict(extra="allow", protected_namespaces=())

    id: int | None = None
    model_name: str | None = None
    model_version: int = -1
    parent_id: int | None = None
    request_id: str = ""
    timestamps: list[_Timestamp] = Field(default_factory=list)
    activity: str = ""
    tensor: _TracedTensor | None = None
    run: Run | None = None


@dataclass(slots=True)
class TraceFile:
    traces: list[Trace] = field(default_factory=list)
    """In the order of their ids, so a parent comes before its stages."""
    runs: list[Run] = field(default_factory=list)
    tensors: dict[int, list[str]] = field(default_factory=dict)
    """For a trace's id, a short description of each."""
    cut_at_line: int | None = None
    """Where the file stopped making sense, if it did."""

    def stages(self) -> dict[int | None, list[Trace]]:
        """Traces by their parent's id. Those whose parent is not in the file are under None."""
        stages = defaultdict(list)
        seen = set()
        for trace in self.traces:
            stages[trace.parent_id if trace.parent_id in seen else None].append(trace)
            seen.add(trace.id)
        return stages


def read_traces(path: Path) -> TraceFile:
    found = TraceFile()
    headers: dict[int, _Record] = {}
    timestamps: dict[int, dict[str, int]] = defaultdict(dict)
    for record in _records(path, found):
        if record.run:
            found.runs.append(record.run)
        if record.id is None:
            continue
        if record.model_name is not None:
            headers[record.id] = record
        timestamps[record.id] |= {each.name: each.ns for each in record.timestamps}
        if record.tensor:
            found.tensors.setdefault(record.id, []).append(
                _describe(record.activity, record.tensor)
            )
    for number, header in sorted(headers.items()):
        extras = (header.model_extra or {}).items()
        details = {key: value for key, value in extras if isinstance(value, str | int)}
        if times := timestamps[number]:
            model = header.model_name or ""
            version = header.model_version
            found.traces.append(
                Trace(number, model, version, times, header.parent_id, header.request_id, details)
            )
    return found


def _records(path: Path, found: TraceFile) -> Iterator[_Record]:
    try:
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise mistake(path, None, f"cannot read it: {error.strerror}. Check the path.") from None
    opening = _OPENING.match(text)
    if opening is None:
        raise mistake(path, None, f"this is not a JSON list of traces. {_ADVICE}")
    decoder = json.JSONDecoder()
    position = opening.end()
    while not text.startswith("]", position):
        value: Any
        try:
            value, end = decoder.raw_decode(text, position)
        except (ValueError, RecursionError):
            found.cut_at_line = text.count("\n", 0, position) + 1
            return
        try:
            yield _Record.model_validate(value)
        except ValidationError:
            line = text.count("\n", 0, position) + 1
            raise mistake(path, line, f"this is not a trace's record. {_ADVICE}") from None
        between = _BETWEEN.match(text, end)
        position = between.end() if between else end


def _describe(activity: str, tensor: _TracedTensor) -> str:
    data = tensor.data if len(tensor.data) <= 60 else f"{tensor.data[:60]}..."
    return f"{activity} {tensor.name} {tensor.dtype} [{tensor.shape}]: {data}"
