"""Seeded sequences of allocations, which test the model of PyTorch's allocator and nothing else."""

from __future__ import annotations

import random

Step = tuple[int, list[int]]


def sequence(seed: int) -> list[Step]:
    """Each step allocates that many bytes, then frees what the listed steps allocated."""
    chance = random.Random(seed)
    most_bits, growth = chance.uniform(23, 28), chance.uniform(0, 3)
    steps: list[Step] = []
    live: list[int] = []
    count = 120
    for step in range(count):
        least_bits = 9 if chance.random() < 0.3 else 20
        size = int(2 ** (chance.uniform(least_bits, most_bits) + growth * (step / count - 1)))
        freed = [earlier for earlier in live if chance.random() < 0.12 or step == count - 1]
        live = [earlier for earlier in live if earlier not in freed] + [step]
        steps.append((size, freed))
    return steps
