"""Writing a model as an ONNX graph that runs without unhiss."""
