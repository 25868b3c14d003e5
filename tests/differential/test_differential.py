"""A quick run of the random graphs. `python -m differential` makes a long one."""

import pytest

from differential.compare import compare

BATCH = 50


@pytest.mark.parametrize("first", range(0, 200, BATCH))
def test_random_graphs_keep_their_results(first, tmp_path):
    outcomes = {seed: compare(seed, tmp_path) for seed in range(first, first + BATCH)}
    assert {seed: o.difference for seed, o in outcomes.items() if o.difference} == {}
    # The comparison means something only if the graphs run, and if folding changes them.
    assert sum(o.runs for o in outcomes.values()) > 2 * BATCH
    assert sum(0 < o.nodes_after < o.nodes_before for o in outcomes.values()) > BATCH / 2
    assert sum(o.pieces > 1 for o in outcomes.values()) > BATCH / 10
    assert sum(o.chunks > 0 for o in outcomes.values()) > BATCH / 4
