# A table of operators serves every node of a type, whoever else reads its input.
# The shape of https://github.com/Talmaj/onnx2pytorch/pull/38
from types import SimpleNamespace

import torch
from torch import nn

LAYERS = {
    "Add": lambda: torch.add,
    "Relu": lambda: nn.ReLU(),
}


def layer_for(node):
    return LAYERS[node.op_type]()


def check():
    nodes = [
        SimpleNamespace(op_type="Relu", input=["x"], output="y"),
        SimpleNamespace(op_type="Add", input=["x", "y"], output="sum"),
    ]
    values = {"x": torch.tensor([-1.0])}
    for node in nodes:
        values[node.output] = layer_for(node)(*(values[name] for name in node.input))
    assert values["sum"] == -1
