"""Which pieces may be on their way while another runs."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from foldplan._split_manifest import Json


def slots_of(manifest: Json) -> dict[int, range]:
    """By piece: those that are not resident take the slots in turn, and a large one takes all."""
    plan = manifest.get("stream", {})
    count, slots, turn = plan.get("slots", 1), {}, 0
    for i, piece in enumerate(manifest["pieces"]):
        if not piece["resident"]:
            is_large = piece["weight_bytes"] > plan.get("slot_bytes", 0)
            slots[i] = range(count) if is_large else range(turn, turn + 1)
            turn = slots[i].stop % count
    return slots


class Turns:
    """One call's pieces, each fetched on another thread as soon as its slots are free.

    `order(index)` is called at that moment, and returns the work for that thread.
    """

    def __init__(self, slots: dict[int, range], order: Callable[[int], Callable[[], Any]]) -> None:
        self._slots, self._order = slots, order
        self._waiting, self._busy = deque(slots), set[int]()
        self._fetched: dict[int, Future[Any]] = {}
        self._thread = ThreadPoolExecutor(1, "foldplan")

    def __enter__(self) -> "Turns":
        self._fetch()
        return self

    def __exit__(self, *_: object) -> None:
        self._thread.shutdown(cancel_futures=True)

    def _fetch(self) -> None:
        while self._waiting and self._busy.isdisjoint(self._slots[self._waiting[0]]):
            index = self._waiting.popleft()
            self._busy.update(self._slots[index])
            self._fetched[index] = self._thread.submit(self._order(index))

    def take(self, index: int) -> Any:
        return self._fetched.pop(index).result()

    def release(self, index: int) -> None:
        self._busy.difference_update(self._slots[index])
        self._fetch()
