# A converter cannot know that no other node reads an activation's input.
# The shape of https://github.com/Talmaj/onnx2pytorch/pull/38
from collections import Counter
from types import SimpleNamespace

import torch
from torch import nn


def layer_for(node, nodes):
    readers = Counter(name for each in nodes for name in each.input)
    if node.op_type == "Relu":
        return nn.ReLU(inplace=readers[node.input[0]] == 1)
    return torch.add


def check():
    nodes = [
        SimpleNamespace(op_type="Relu", input=["x"], output="y"),
        SimpleNamespace(op_type="Add", input=["x", "y"], output="sum"),
    ]
    values = {"x": torch.tensor([-1.0])}
    for node in nodes:
        values[node.output] = layer_for(node, nodes)(*(values[name] for name in node.input))
    assert values["sum"] == -1
