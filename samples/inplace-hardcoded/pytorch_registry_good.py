# A registered converter sees one node, and not who else reads its input.
# The shape of https://github.com/Talmaj/onnx2pytorch/pull/38
from types import SimpleNamespace

import torch
from torch import nn

CONVERTERS = {"Add": lambda node: torch.add}


def converts(op_type):
    return lambda converter: CONVERTERS.setdefault(op_type, converter)


@converts("Relu")
def rectifier(node):
    return nn.ReLU()


def check():
    nodes = [
        SimpleNamespace(op_type="Relu", input=["x"], output="y"),
        SimpleNamespace(op_type="Add", input=["x", "y"], output="sum"),
    ]
    values = {"x": torch.tensor([-1.0])}
    for node in nodes:
        values[node.output] = CONVERTERS[node.op_type](node)(*(values[name] for name in node.input))
    assert values["sum"] == -1
