from collections import Counter

import numpy as np
import onnx
import onnxruntime
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import unhiss
from unhiss.methods.devices import open_session
from unhiss.methods.neural.blocked import for_blocked_layout
from unhiss.methods.neural.masknet import cleaning_design
from unhiss.methods.neural.onnx_graph import serialised, trace


def graph_of(**changes):
    model = unhiss.load_model("general").with_settings(**changes)
    graph, rng = trace(cleaning_design(model.header, model.settings)), np.random.default_rng(0)
    shapes = {name: weight.shape for name, weight in graph.weights.items()}
    return graph.holding({name: rng.normal(0, 0.5 * np.prod(each[1:]) ** -0.5, each) for name, each in shapes.items()})


@settings(max_examples=6)
@given(gated=st.booleans(), depth=st.integers(1, 4), inner=st.sampled_from([0, 8, 24]), frames=st.integers(1, 40))
def test_a_rewritten_graph_computes_what_it_did(gated, depth, inner, frames):
    graph, rng = (
        graph_of(gated=gated, depth=depth, inner_channels=inner, channels=16, width=8),
        np.random.default_rng(1),
    )
    inputs = {name: rng.standard_normal((2, frames, size), np.float32) for name, size in graph.inputs.items()}
    results = (open_session(serialised(each), "cpu").run(None, inputs) for each in (graph, for_blocked_layout(graph)))
    for plain, rewritten in zip(*results, strict=True):
        assert plain.std() > 1e-3
        np.testing.assert_allclose(rewritten, plain, atol=1e-5)


def test_a_further_local_block_adds_no_change_of_layout_and_no_sum_of_its_own(tmp_path):
    def operations(depth):
        options = onnxruntime.SessionOptions()
        options.optimized_model_filepath, options.log_severity_level = str(tmp_path / "fused.onnx"), 3
        graph = for_blocked_layout(graph_of(gated=True, depth=depth))
        onnxruntime.InferenceSession(serialised(graph), options, ["CPUExecutionProvider"])
        return Counter(node.op_type for node in onnx.load(tmp_path / "fused.onnx").graph.node)

    shallower = operations(3)
    if not shallower["ReorderInput"]:
        pytest.skip("ONNX Runtime has no blocked layout for this processor")
    assert operations(4) - shallower == {"Conv": 3, "Mul": 1}
