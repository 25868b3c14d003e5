"""Brings each piece's weights to the device for its turn, in the memory that the plan counted.

On the CPU, PyTorch's streams and events do nothing and copies end before they return, so the same
code runs there.
"""

import os
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import Any

import torch

from foldplan._split_archive import Archive, aligned
from foldplan._split_manifest import MIB, Json
from foldplan._split_turns import Turns, slots_of

RING = 4  # staging buffers, as planner/compile/residency.c counts them
USUAL_BUFFER_BYTES = 32 * MIB


def has_own_memory(device: torch.device) -> bool:
    return bool(device.type != "cpu")


class Bus:
    """Copies from the host on a side stream, through a ring of pinned buffers."""

    def __init__(self, device: torch.device, buffer_bytes: int) -> None:
        self._backend = torch.get_device_module(device)
        self._device, self._buffer_bytes = device, buffer_bytes
        self.stream = self._backend.Stream(device)
        self._ring = deque((self._pinned(), self._backend.Event()) for _ in range(RING))

    @contextmanager
    def _on_stream(self) -> Iterator[None]:
        """Selects the card first, as going back to a stream of another would start CUDA there."""
        card = torch.cuda.device(self._device) if self._device.type == "cuda" else nullcontext()
        with card, self._backend.stream(self.stream):
            yield

    def _pinned(self) -> torch.Tensor:
        """All have one size, a power of two, because PyTorch rounds pinned memory up to that."""
        pins = self._device.type != "cpu"
        with self._on_stream():
            return torch.empty(self._buffer_bytes, dtype=torch.uint8, device="cpu", pin_memory=pins)

    def pin(self, archives: list[Archive], most_bytes: int) -> None:
        """Pins the same share of each storage, so that staging the rest overlaps with its copy."""
        mapped = [(a, s) for a in archives for s in a.storages.values() if s.is_mapped]
        total = sum(len(storage.data) for _, storage in mapped)
        most_bytes -= most_bytes % self._buffer_bytes
        spare = torch.empty(0)
        for archive, storage in mapped:
            rest = storage.data[: len(storage.data) * most_bytes // total]
            while len(rest):
                spare = spare if len(spare) else self._pinned()
                size = min(len(spare), len(rest))
                storage.pinned.append(spare[:size].copy_(rest[:size]))
                spare, rest = spare[size:], rest[size:]
                archive.drop_pages()

    def copy(self, archive: Archive, block: torch.Tensor, after: Any) -> Any:
        """Fills `block` once the event `after` has happened. Returns the event of its end."""
        with self._on_stream():
            self.stream.wait_event(after)
            for storage in archive.storages.values():
                source, target = storage.data, storage.within(block)
                for part in storage.pinned:
                    target[: len(part)].copy_(part, non_blocking=True)
                    source, target = source[len(part) :], target[len(part) :]
                for start in range(0, len(source), self._buffer_bytes):
                    part = slice(start, start + self._buffer_bytes)
                    self._stage(source[part], target[part])
                    archive.drop_pages()
            return self.stream.record_event()

    def _stage(self, source: torch.Tensor, target: torch.Tensor) -> None:
        self._ring.rotate()
        buffer, is_sent = self._ring[0]
        is_sent.synchronize()
        target.copy_(buffer[: len(source)].copy_(source), non_blocking=True)
        is_sent.record(self.stream)


class Feeder:
    """Resident pieces are copied to a card once, and on the CPU stay mapped. The others take turns
    in the plan's slots. If it has only one, each piece has memory just for its turn."""

    def __init__(self, device: torch.device, archives: list[Archive], manifest: Json) -> None:
        self._backend, self._uses_card = torch.get_device_module(device), has_own_memory(device)
        self._device, self._archives, self._pieces = device, archives, manifest["pieces"]
        plan, slots = manifest.get("stream", {}), slots_of(manifest)
        self._slots = slots if plan.get("slots", 1) > 1 else {}
        resident = [i for i in range(len(archives)) if i not in slots]
        copied = resident if self._uses_card else []
        # The manifest also knows of writes that PyTorch does not count, such as batch_norm's.
        self._written = [set(piece.get("written", ())) for piece in self._pieces]
        for i in slots:
            self._keep_written(i, None)
        if self._uses_card or self._slots:
            self._bus = Bus(device, plan.get("staging_bytes", 0) // RING or USUAL_BUFFER_BYTES)
        if self._uses_card and self._slots:
            memory_bytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
            self._bus.pin(
                [archives[i] for i in slots], min(plan["pinned_bytes"], memory_bytes // 2)
            )
        for i, archive in enumerate(archives):
            staying = self._written[i] if i in slots else archive.unmapped
            archive.unmapped |= archive.unmapped_on(device, staying)
        self._blocks = self._allocate(copied)
        self._weights = {
            i: archives[i].weights(self._blocks.get(i)) for i in [*resident, *self._slots]
        }
        for i in copied:
            self._fill(i, self._blocks[i])
        self._last_call = self._stream().record_event()

    def _stream(self) -> Any:
        return self._backend.current_stream(self._device)

    def _allocate(self, resident: list[int]) -> dict[int, torch.Tensor]:
        """Each piece's block, all in one allocation so that the allocator wastes nothing."""
        sizes = [archive.size_bytes for archive in self._archives]
        shares = (aligned(sizes[i] // len(slots)) for i, slots in self._slots.items())
        slot_bytes = max(shares, default=0)
        starts = {i: slots.start * slot_bytes for i, slots in self._slots.items()}
        end = max((slots.stop for slots in self._slots.values()), default=0) * slot_bytes
        for i in resident:
            starts[i], end = end, end + sizes[i]
        memory = torch.empty(end, dtype=torch.uint8, device=self._device)
        return {i: memory[start : start + sizes[i]] for i, start in starts.items()}

    def _order(self, index: int, block: torch.Tensor) -> Callable[[], Any]:
        """The copy waits for all that has been launched, which includes the block's last user."""
        return partial(self._bus.copy, self._archives[index], block, self._stream().record_event())

    def _fill(self, index: int, block: torch.Tensor) -> None:
        is_filled = self._order(index, block)()
        self._stream().wait_event(is_filled)

    def _keep_written(self, index: int, block: torch.Tensor | None) -> None:
        with torch.inference_mode(False):
            for storage in self._archives[index].storages.values():
                if self._written[index].intersection(storage.names):
                    storage.keep(storage.within(block))

    def state(self) -> dict[str, Any]:
        state: dict[str, Any] = {}
        for i, names in enumerate(self._written):
            is_resident = self._pieces[i]["resident"]
            weights = self._weights[i] if is_resident else self._archives[i].weights(None)
            state |= {name: weights[name] for name in sorted(names)}
        return state

    @contextmanager
    def call(self) -> Iterator[None]:
        self._stream().wait_event(self._last_call)
        try:
            with Turns(self._slots, lambda i: self._order(i, self._blocks[i])) as self._turns:
                yield
        finally:
            if self._slots:  # a call that failed may have left a copy in flight
                self._stream().wait_stream(self._bus.stream)
            self._last_call = self._stream().record_event()

    @contextmanager
    def turn(self, index: int) -> Iterator[dict[str, Any]]:
        """Gives the piece's weights by name. What it writes to them is kept for its next turn."""
        archive, block = self._archives[index], self._blocks.get(index)
        if self._pieces[index]["resident"]:
            yield self._weights[index]
            return
        if self._slots:
            self._stream().wait_event(self._turns.take(index))
        with torch.inference_mode(False):  # whose tensors do not count writes
            if self._uses_card and not self._slots:
                self._backend.empty_cache()  # the last piece's block, which has another size
                block = torch.empty(archive.size_bytes, dtype=torch.uint8, device=self._device)
                self._fill(index, block)
            weights = self._weights[index] if self._slots else archive.weights(block)
            weights = weights | archive.unmapped_on(self._device, archive.unmapped)
        names = [name for storage in archive.storages.values() for name in storage.names]
        versions = {name: weights[name]._version for name in names}
        yield weights
        self._written[index] |= {n for n in names if weights[n]._version != versions[n]}
        self._keep_written(index, block)
        if self._slots:
            self._turns.release(index)
        else:
            archive.drop_pages()
