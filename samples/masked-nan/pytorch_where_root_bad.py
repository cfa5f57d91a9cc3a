# `where` picks the root only for bright values, but it is differentiated for black ones too.
# The shape of https://github.com/kornia/kornia/commit/2913a42fd15c30edd915b0759661239262598c96
import torch


def encode(light):
    curve = torch.pow(light, 0.45)  # expect: GL402
    return torch.where(light > 0.018, 1.099 * curve - 0.099, 4.5 * light)


def check():
    light = torch.tensor([0.0, 0.5], requires_grad=True)
    encode(light).sum().backward()
    assert light.grad[0] == 4.5
