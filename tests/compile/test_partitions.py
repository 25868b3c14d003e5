"""Partitions and the verdict, through the command."""

import itertools
import random
import re

import numpy as np
import pytest
from support.command import plan, run
from support.graphs import F32, I64, MIB, f32, i64, node, noise, value
from support.pieces import (
    BARE,
    FOLD,
    LAYER,
    ON_CARD,
    WIDTH,
    layers,
    partition_ops,
    plan_alone,
    room,
    save,
    split,
    squares,
)


def test_without_a_budget_there_is_one_piece_and_no_verdict(tmp_path):
    made = plan(layers(tmp_path, 4))
    assert made["fits"] is None
    assert [piece["nodes"] for piece in made["partitions"]] == [made["run"]["order"]]


def test_pieces_take_turns_when_the_card_cannot_hold_them_all(tmp_path):
    made = plan(layers(tmp_path, 6), *room(2))
    assert (made["fits"], made["run"]["fits"]) == (True, False)
    assert [piece["weight_bytes"] for piece in made["partitions"]] == [2 * LAYER] * 3
    assert [piece["boundary_bytes"] for piece in made["partitions"]] == [4 * WIDTH, 4 * WIDTH, 0]
    assert (made["residency"], made["moved_bytes"]) == ("in_turn", 6 * LAYER)
    assert "in turn" in made["fits_reason"]


def test_a_small_host_needs_pieces_that_can_all_stay_resident(tmp_path):
    made = plan(layers(tmp_path, 6), "--host-budget", 8 * LAYER, "--device-budget", "8GiB", *FOLD)
    assert [piece["host_peak_bytes"] for piece in made["partitions"]] == [8 * LAYER] * 3
    assert (made["residency"], made["moved_bytes"]) == ("all", 0)


def test_without_a_device_budget_nothing_is_promised_of_the_card(tmp_path):
    made = plan(layers(tmp_path, 6), "--host-budget", 8 * LAYER, *FOLD)
    assert made["fits"] is True and "no device budget" in made["fits_reason"]


def test_other_models_on_the_card_count(tmp_path):
    path = layers(tmp_path, 6)
    assert len(plan(path, *room(6))["partitions"]) == 1
    assert len(plan(path, *room(6), "--resident", 4 * LAYER)["partitions"]) == 3


def test_a_shared_weight_counts_in_every_piece_that_reads_it(tmp_path):
    steps = ["x w0", "a w1", "b w2", "c w0"]
    nodes = [node("MatMul", step, out) for step, out in zip(steps, "abcy", strict=True)]
    made = plan(save(tmp_path, nodes, **squares(3)), *room(2))
    assert [piece["weight_bytes"] for piece in made["partitions"]] == [2 * LAYER] * 2


def test_a_node_too_large_is_named_with_a_budget_that_does(tmp_path):
    nodes = [node("MatMul", "x w0", "a"), node("MatMul", "a big", "y", name="head")]
    outputs = [value("y", F32, 1, 8 * WIDTH)]
    path = save(tmp_path, nodes, outputs=outputs, big=noise(WIDTH, 8 * WIDTH), **squares(1))
    made = plan(path, *room(2), status=3)
    assert (made["fits"], made["partitions"]) == (False, [])
    assert "'head'" in made["fits_reason"]
    plan(path, *BARE, *re.search(r"--device-budget \w+", made["fits_reason"])[0].split())
    plan(path, *BARE, "--device-budget", made["compile"]["misfit"]["device_bytes"] - 1, status=3)


def test_the_budget_that_would_do_is_the_least_although_short_pieces_hold_more(tmp_path):
    """A piece of one node would hold its wide input beside its wide output."""
    nodes = [node("Tile", "x times", "a"), node("Neg", "a", "b"), node("Exp", "b", "c")]
    nodes.append(node("ReduceMax", "c", "y"))
    outputs = [value("y", F32, 1, 1)]
    path = save(tmp_path, nodes, outputs=outputs, times=i64([4096, 1]))
    options = ("--compiler", "none", *FOLD, "--device-budget")
    needed = plan(path, *options, 1024, status=3)["compile"]["misfit"]["device_bytes"]
    plan(path, *options, needed)
    plan(path, *options, needed - 1, status=3)


def uneven_layers(folder):
    """Weights of a MiB or two, of which each piece leaves most of a 20 MiB segment unused."""
    widths = (256, 1024, 384, 768, 640, 1024, 256, 768, 1024, 640, 384, 1024, 768)
    nodes = [node("MatMul", f"h{i} w{i}", f"h{i + 1}") for i in range(12)]
    weights = {f"w{i}": noise(*shape, seed=i) for i, shape in enumerate(itertools.pairwise(widths))}
    ends = [value("h0", F32, "batch", 256)], [value("h12", F32, "batch", 768)]
    return save(folder, nodes, *ends, **weights)


def test_on_a_tight_card_pieces_fit_with_their_own_slack_or_the_plan_does_not(tmp_path):
    path, folder = uneven_layers(tmp_path), tmp_path / "pieces"
    options = ("--runtime", "torch", "--compiler", "none", *FOLD, "--device-budget")
    whole = plan(path, "--dim=batch=64", *options[:-1])["compile"]["resident_peak_bytes"]
    verdicts = set()
    for budget in (whole - less * MIB for less in (0, 1, 4, 12, 30)):
        made = plan(path, "--dim=batch=64", *options, budget, status=None)
        verdicts.add(made["fits"])
        if not made["fits"]:
            budget = re.search(r"--device-budget (\w+)", made["fits_reason"])[1]
        _, manifest = split(path, folder, "--dim=batch=64", *options, budget)
        assert all(each["run"]["fits"] for each in plan_alone(folder, manifest, *options, budget))
        assert (
            plan(path, *options, budget, "--dim=batch=64", "--fit", "batch")["fit"]["largest"] >= 64
        )
    assert verdicts == {True, False}


def test_an_assumed_dimension_leaves_it_open_unless_even_that_is_too_large(tmp_path):
    path = layers(tmp_path, 4, batch="batch")
    made = plan(path, *room(2), status=4)
    assert made["fits"] is None and "'batch'" in made["fits_reason"]
    assert plan(path, *room(0), status=3)["fits"] is False
    assert plan(path, *room(2), "--dim", "batch=2")["fits"] is True


def test_an_unknown_size_leaves_it_open(tmp_path):
    nodes = [node("Mystery", "x", "a", domain="custom"), node("Relu", "a", "y")]
    made = plan(save(tmp_path, nodes, domains=["custom"]), *room(2), status=4)
    assert "'a'" in made["fits_reason"]


def test_a_bound_that_does_not_fit_leaves_it_open(tmp_path):
    path = save(tmp_path, [node("NonZero", "x", "y")], outputs=[value("y", I64, 2, "n")], batch=64)
    assert plan(path, *room(6))["fits"] is True
    assert "bound" in plan(path, *room(2), status=4)["fits_reason"]
    assert plan(path, *room(0), status=3)["fits"] is False


def test_fold_answers_for_the_fold_alone(tmp_path):
    options = ("-o", tmp_path / "out.onnx", "--no-sync", *room(0))
    run("fold", layers(tmp_path, 2), *options)


@pytest.mark.parametrize("second", ["Add", "Mul"])
def test_a_fusable_pair_stays_together(tmp_path, second):
    """Halving the weights would cut between the two."""
    nodes = [
        node("MatMul", "x w0", "a"),
        node("Mul", "a w1", "b"),
        node(second, "b w2", "c"),
        node("MatMul", "c w3", "y"),
    ]
    path = save(tmp_path, nodes, batch=WIDTH, **squares(4))
    made = plan(path, "--host-budget", 2 * LAYER, "--no-fold", *ON_CARD)
    assert partition_ops(made) == [["MatMul"], ["Mul", second], ["MatMul"]]


def test_a_convolution_keeps_its_norm_and_activation(tmp_path):
    """Every cut passes as many bytes, and only the glue forbids the others."""
    nodes, weights = [], {"v": np.ones(WIDTH, np.float32)}
    for i, (source, result) in enumerate(["xa", "ab", "by"]):
        weights[f"k{i}"] = noise(WIDTH, WIDTH, 1, seed=i)
        nodes += [
            node("Conv", f"{source} k{i}", f"c{i}"),
            node("BatchNormalization", f"c{i} v v v v", f"n{i}"),
            node("Relu", f"n{i}", result),
        ]
    ends = [[value(name, F32, 1, WIDTH, 1)] for name in "xy"]
    path = save(tmp_path, nodes, *ends, **weights)
    made = plan(path, "--host-budget", LAYER * 3 // 2, "--no-fold", *ON_CARD)
    assert partition_ops(made) == [["Conv", "BatchNormalization", "Relu"]] * 3


def test_a_quantization_pair_stays_together_although_its_middle_is_smallest(tmp_path):
    nodes = [
        node("MatMul", "x w0", "a"),
        node("QuantizeLinear", "a scale", "q"),
        node("DequantizeLinear", "q scale", "b"),
        node("MatMul", "b w1", "y"),
    ]
    made = plan(save(tmp_path, nodes, scale=f32(0.5), **squares(2)), *room(1))
    assert partition_ops(made) == [["MatMul"], ["QuantizeLinear", "DequantizeLinear", "MatMul"]]


def random_model(folder, rng):
    """Products of random widths, with skips."""
    widths, nodes, weights = {"x": 8}, [], {}
    for i in range(rng.randint(5, 9)):
        last, skip = list(widths)[-1], rng.choice(list(widths))
        if skip != last and rng.random() < 0.5:
            nodes.append(node("Concat", f"{last} {skip}", f"h{i}", axis=1))
            widths[f"h{i}"] = widths[last] + widths[skip]
        else:
            widths[f"h{i}"] = rng.choice([4, 8, 12, 16])
            weights[f"w{i}"] = noise(widths[last], widths[f"h{i}"], seed=i)
            nodes.append(node("MatMul", f"{last} w{i}", f"h{i}"))
    last = list(widths)[-1]
    ends = [value("x", F32, 1, 8)], [value(last, F32, 1, widths[last])]
    return save(folder, nodes, *ends, **weights), [w.nbytes for w in weights.values()]


def best_by_brute_force(made, budget):
    order = [made["graph"]["nodes"][i] for i in made["run"]["order"]]
    values = made["graph"]["values"]

    def total(ids):
        return sum(4 * int(np.prod(values[i]["shape"])) for i in ids)

    def reads(nodes):
        return {i for n in nodes for i in n["inputs"]}

    def fits(nodes):
        return total(i for i in reads(nodes) if values[i]["name"].startswith("w")) <= budget

    def crossing(cut):
        return total({i for n in order[:cut] for i in n["outputs"]} & reads(order[cut:]))

    return min(
        (count + 1, sum(map(crossing, cuts)))
        for count in range(len(order))
        for cuts in itertools.combinations(range(1, len(order)), count)
        if all(fits(order[a:b]) for a, b in itertools.pairwise((0, *cuts, len(order))))
    )


def test_count_and_boundary_bytes_equal_brute_force(tmp_path):
    counts = set()
    for seed in range(25):
        path, sizes = random_model(tmp_path, random.Random(seed))
        budget = max(*sizes, sum(sizes) // 3)
        made = plan(path, "--host-budget", budget, *ON_CARD)
        pieces = made["partitions"]
        found = len(pieces), sum(piece["boundary_bytes"] for piece in pieces)
        assert found == best_by_brute_force(made, budget), seed
        counts.add(len(pieces))
    assert {2, 3, 4} <= counts
