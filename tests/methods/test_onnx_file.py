import numpy as np
import onnx
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from unhiss.methods.onnx_file import Step, onnx_file

numbers = st.integers(0, 2**40)


@given(
    array=arrays(st.sampled_from(["f4", "u1", "i1", "i4", "i8"]), array_shapes(min_dims=0, max_side=9)),
    attributes=st.dictionaries(st.sampled_from(["axis", "pads"]), numbers | st.lists(numbers, min_size=1)),
    name=st.text(min_size=2),
)
def test_the_onnx_package_reads_back_what_was_written(array, attributes, name):
    step = Step("Add", ["x", name], "y", attributes)
    graph = onnx.load_from_string(onnx_file([step], {name: array.T, "z": array}, {"x": ["frames", 300]}, ["y"])).graph
    (node,), (constant,) = graph.node, graph.initializer
    found = {each.name: onnx.helper.get_attribute_value(each) for each in node.attribute}
    assert Step(node.op_type, list(node.input), *node.output, found) == step
    np.testing.assert_array_equal(onnx.numpy_helper.to_array(constant), array.T, strict=True)
    assert list(graph.input) == [onnx.helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, ["frames", 300])]
    assert list(graph.output) == [onnx.helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, None)]
