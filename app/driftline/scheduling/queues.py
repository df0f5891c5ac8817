"""Waiting tasks, in deadline order across the site and within each category."""

import heapq
from collections.abc import Callable, Iterator
from itertools import islice
from typing import TypeAlias

from driftline.scheduling.streams import Task

Category: TypeAlias = tuple[str, str, bool, bool]
"""Tasks that may share a batch: the model, the shape bucket, urgent or not, plain or not."""

_Entry: TypeAlias = tuple[tuple[float, ...], int, Task]
_LOOK_PAST = 8


class _Heap:
    """Removal is lazy: an entry is void once its task holds another ticket."""

    __slots__ = ("entries", "items", "size")

    def __init__(self) -> None:
        self.entries: list[_Entry] = []
        self.size = 0
        self.items = 0
        """Its tasks' items, summed. Kept only for categories."""

    def push(self, entry: _Entry) -> None:
        if len(self.entries) > 2 * self.size + 32:
            self.entries = [each for each in self.entries if each[1] == each[2].ticket]
            heapq.heapify(self.entries)
        heapq.heappush(self.entries, entry)
        self.size += 1

    def __iter__(self) -> Iterator[Task]:
        """In order, at a logarithmic cost for each task that is asked for."""
        entries = self.entries
        while entries and entries[0][1] != entries[0][2].ticket:
            heapq.heappop(entries)
        if not entries:
            return
        # Most callers want only the first, which needs no frontier.
        yield entries[0][2]
        frontier = [(entries[0], 0)]
        while frontier:
            (_, ticket, task), index = heapq.heappop(frontier)
            if index and ticket == task.ticket:
                yield task
            for child in range(2 * index + 1, min(2 * index + 3, len(entries))):
                heapq.heappush(frontier, (entries[child], child))


class Queues:
    """An iterator from here is void once a task has been added or removed."""

    def __init__(self) -> None:
        self._urgent = _Heap()
        self._feeding = _Heap()
        self._categories: dict[Category, _Heap] = {}
        self._background: dict[Category, _Heap] = {}
        self._tickets = 0

    @property
    def is_empty(self) -> bool:
        return not self._categories

    @property
    def urgent_count(self) -> int:
        return self._urgent.size

    def add(self, task: Task, rank: tuple[float, ...]) -> None:
        """Lower ranks go first, and equal ones in the order of their arrival."""
        self._tickets += 1
        task.ticket = self._tickets
        entry = (rank, task.ticket, task)
        category = _category(task)
        heap = self._categories.get(category)
        if heap is None:
            heap = self._categories[category] = _Heap()
        heap.push(entry)
        heap.items += task.items
        if task.is_urgent:
            self._urgent.push(entry)
            if task.stage.children:
                self._feeding.push(entry)
        else:
            self._background[category] = heap

    def remove(self, task: Task) -> None:
        if not task.ticket:
            return
        task.ticket = 0
        category = _category(task)
        heap = self._categories[category]
        heap.size -= 1
        heap.items -= task.items
        if task.is_urgent:
            self._urgent.size -= 1
            self._feeding.size -= bool(task.stage.children)
        if not heap.size:
            del self._categories[category]
            self._background.pop(category, None)

    def urgent(self) -> Iterator[Task]:
        return iter(self._urgent)

    def first_feeding(self, model: str) -> Task | None:
        """The most urgent task whose output goes on to this model. Gives up after a few."""
        if self._feeding.size:
            for task in islice(self._feeding, _LOOK_PAST):
                if any(child.spec.model == model for child in task.stage.children):
                    return task
        return None

    def background(self) -> list[Task]:
        """The first task of each category that is not urgent."""
        return [next(iter(heap)) for heap in self._background.values()]

    def companions(self, head: Task, suits: Callable[[Task], bool]) -> Iterator[Task]:
        """Other tasks of its category, in order. Gives up after a few that do not suit."""
        heap = self._categories[_category(head)]
        if heap.size == 1:
            return
        passed = 0
        for task in heap:
            if task is head:
                continue
            if suits(task):
                yield task
            elif (passed := passed + 1) >= _LOOK_PAST:
                return

    def category_items(self, task: Task) -> int:
        """All that waits in a queued task's category, its own items included."""
        return self._categories[_category(task)].items

    def of_model(self, model: str) -> list[Task]:
        return [task for key, heap in self._categories.items() if key[0] == model for task in heap]


def _category(task: Task) -> Category:
    spec = task.stage.spec
    return spec.model, spec.shape, task.is_urgent, task.frame.stream is None
