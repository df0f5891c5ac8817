"""Keeps a number of requests in flight: each sender starts its next as its last one ends."""

import itertools
import secrets
import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace

from driftline.benchmarks.perf.client import Client, Reply
from driftline.benchmarks.perf.inputs import InputData
from driftline.benchmarks.perf.model import PerfRequest

_GRACE_S = 10


class Load:
    """Use it with `with`."""

    def __init__(self, client: Client, workload: InputData) -> None:
        self._client = client
        self._workload = workload
        alone = () if workload.are_sequences else workload.streams[0]
        self._messages = [client.encode(request) for request in alone]
        # Two runs at once must not speak into each other's sequences.
        self._first_sequence = secrets.randbits(31) << 16
        self._senders: list[threading.Thread] = []
        self._replies: deque[Reply] = deque()
        self._stopping = threading.Event()
        self._failure: Exception | None = None

    def __enter__(self) -> "Load":
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        give_up_s = time.monotonic() + _GRACE_S
        for sender in self._senders:
            sender.join(max(give_up_s - time.monotonic(), 0))

    def raise_to(self, concurrency: int, period_s: float = 0) -> None:
        """With `period_s`, the new senders take turns, and each waits so long between starts."""
        for number in range(len(self._senders), concurrency):
            messages = self._sequences if self._workload.are_sequences else self._requests
            first_s = time.monotonic() + period_s * number / concurrency
            arguments = messages(number), first_s, period_s
            sender = threading.Thread(target=self._send, args=arguments, daemon=True)
            self._senders.append(sender)
            sender.start()

    def collect(self, seconds: float) -> list[Reply]:
        """Wait, and take the replies since the last call. Raises what stopped a sender."""
        self._stopping.wait(seconds)
        if self._failure:
            raise self._failure
        return [self._replies.popleft() for _ in range(len(self._replies))]

    def _send(self, messages: Iterator[bytes], due_s: float, period_s: float) -> None:
        try:
            with closing(self._client.connect()) as connection:
                for message in messages:
                    if period_s:
                        time.sleep(max(due_s - time.monotonic(), 0))
                        due_s = time.monotonic() + period_s
                    self._replies.append(connection.infer(message))
        except Exception as error:
            self._failure = self._failure or error
            self._stopping.set()

    def _requests(self, sender: int) -> Iterator[bytes]:
        for turn in itertools.count(sender):
            if self._stopping.is_set():
                return
            yield self._messages[turn % len(self._messages)]

    def _sequences(self, sender: int) -> Iterator[bytes]:
        """A sender's sequences follow one another, so they can all have the same id."""
        sequence_id = self._first_sequence + sender + 1
        streams = [self._encode(stream, sequence_id) for stream in self._workload.streams]
        for turn in itertools.count(sender):
            *steps, last = streams[turn % len(streams)]
            for message in steps:
                yield message
                if self._stopping.is_set():
                    break
            yield last
            if self._stopping.is_set():
                return

    def _encode(self, stream: Sequence[PerfRequest], sequence_id: int) -> list[bytes]:
        messages = []
        for index, request in enumerate(stream):
            parameters = {
                "sequence_id": sequence_id,
                "sequence_start": index == 0,
                "sequence_end": index == len(stream) - 1,
            }
            messages.append(self._client.encode(replace(request, parameters=parameters)))
        return messages
