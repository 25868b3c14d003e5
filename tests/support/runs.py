"""Independent checks of a run's order and offsets, from the plan JSON and CSV alone."""

import csv

from support.command import plan


def check_offsets(blocks, height):
    """Blocks are (lower, upper, size, offset), alive up to but not including `upper`."""
    alive = []
    for lower, upper, size, offset in sorted(b for b in blocks if b[2] and b[0] < b[1]):
        assert 0 <= offset <= height - size
        alive = [other for other in alive if other[0] > lower]
        assert all(offset + size <= low or high <= offset for _, low, high in alive)
        alive.append((upper, offset, offset + size))


def read_blocks(path):
    with path.open(newline="") as table:
        rows = csv.DictReader(table)
        return [
            tuple(int(row[key]) for key in ("lower", "upper", "size", "offset")) for row in rows
        ]


def check_order(graph, run):
    """Every value is made before it is read, and its buffer lasts until then."""
    nodes = [graph["nodes"][index] for index in run["order"]]
    assert len(set(run["order"])) == len(nodes)
    made_at = {value: step for step, node in enumerate(nodes) for value in node["outputs"]}
    buffers = {value: buffer for buffer in run["buffers"] for value in buffer["values"]}
    for step, node in enumerate(nodes):
        assert all(made_at.get(value, -1) < step for value in node["inputs"])
        for value in set(node["inputs"] + node["outputs"]).intersection(buffers):
            buffer = buffers[value]
            assert buffer["first"] <= step <= buffer["last"]
            if run["runtime"] != "torch":  # where a view may repeat its elements
                assert (buffer["size_bytes"] or 0) >= (graph["values"][value]["size_bytes"] or 0)


def checked_run(model, *options, status=0):
    """The `run` of the model's plan as it stands, with its order, peak and offsets verified."""
    whole = plan(model, "--no-fold", *options, status=status)
    run = whole["run"]
    check_order(whole["graph"], run)
    sized = [buffer for buffer in run["buffers"] if buffer["size_bytes"]]
    blocks = [(b["first"], b["last"] + 1, b["size_bytes"], b["offset"]) for b in sized]
    check_offsets(blocks, run["arena_bytes"])
    starts = {lower for lower, *_ in blocks}
    peak = max(sum(b[2] for b in blocks if b[0] <= step < b[1]) for step in starts)
    assert run["lower_bound_bytes"] <= peak == run["activation_peak_bytes"]
    return run
