"""A quick run of the random programs. `python -m tests.torch.differential` makes a long one."""

from collections import Counter

import pytest

from tests.torch.differential.compare import compare, draw

BATCH = 18


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("first", range(0, 36, BATCH))
def test_random_programs_keep_their_results(first, tmp_path):
    outcomes = {seed: compare(*draw(seed), tmp_path) for seed in range(first, first + BATCH)}
    assert {seed: o.differences for seed, o in outcomes.items() if o.differences} == {}
    # The comparison means something only if the programs export, and if each command changes them.
    counts = sum((o.counts for o in outcomes.values()), Counter())
    changes = ("simplified", "reordered", "chunked", "cut")
    assert min(counts[name] for name in changes) >= BATCH / 2, counts
