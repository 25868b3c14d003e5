"""A graph that one of onnxruntime's operators holds keeps its names and what it declares."""

import foldplan
import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from support.command import fold
from support.graphs import F32, f32
from support.judge import assert_same, results
from support.pieces import split

FEED = {"input_ids": np.array([[1, 2]], np.int32), "limit": np.array([6], np.int32)}
SEARCHES = {
    "GreedySearch": "(input_ids, limit)",
    "Sampling": "(input_ids, limit)",
    "BeamSearch": "(input_ids, limit, one, one, one, penalty)",
}


def generator(search):
    """The decoder's names and dimensions are the model's too. It shares the second of two equal
    tables, and `logits` is also what the model calls a value of its own."""
    dims = "b, ?, ?" if search == "BeamSearch" else "b, ?"
    model = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["": 17, "com.microsoft": 1]>
        g (int32[b, s] input_ids, int32[1] limit) => (int32[{dims}] tokens, float[b, s, 16] rows) {{
          one = Constant <value = int32[1] {{1}}> ()
          penalty = Constant <value = float[1] {{1}}> ()
          tokens = com.microsoft.{search} <eos_token_id = 15, pad_token_id = 15, decoder =
            step (int32[b, s] input_ids, int32[b, s] position_ids, int32[b, t] attention_mask,
                  float[2, b, 1, p, 4] past_0)
              => (float[b, s, 16] logits, float[2, b, 1, p, 4] present_0) {{
              logits = Gather(table, input_ids)
              present_0 = Identity(past_0)
            }}> {SEARCHES[search]}
          logits = Gather(twin, input_ids)
          rows = Neg(logits)
        }}""")
    table = f32(np.roll(np.eye(16), 1, 1) * 100)
    model.graph.initializer.extend(numpy_helper.from_array(table, n) for n in ("twin", "table"))
    decoder_of(model).value_info.append(helper.make_tensor_value_info("table", F32, [16, 16]))
    return model


def decoder_of(model):
    return next(a.g for node in model.graph.node for a in node.attribute if a.name == "decoder")


@pytest.mark.parametrize("search", SEARCHES)
@pytest.mark.parametrize("options", ["", "--no-rewrite", "--freeze-shapes --shape input_ids=1x2"])
def test_a_generator_still_generates(tmp_path, search, options):
    source, output = tmp_path / "in.onnx", tmp_path / "out.onnx"
    onnx.save(model := generator(search), source)
    fold(source, output, *options.split())
    assert_same(results(output, FEED), results(source, FEED))
    before, after = decoder_of(model), decoder_of(onnx.load(output))
    assert (after.input, after.output) == (before.input, before.output)
    assert options != "--no-rewrite" or after == before


def test_so_does_its_split(tmp_path):
    onnx.save(generator("GreedySearch"), source := tmp_path / "in.onnx")
    split(source, tmp_path / "out")
    assert_same(list(foldplan.load(tmp_path / "out")(FEED).values()), results(source, FEED))
