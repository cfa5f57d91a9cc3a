# Gradients are matched to inputs by position. With equal shapes, a swap raises no error.
# Gradients land in the wrong slots as in https://github.com/Oneflow-Inc/oneflow/commit/cee52032c406e5fd7623a9468b3938a2ee08c465
import torch


class Rescale(torch.autograd.Function):
    @staticmethod
    def forward(ctx, weight, bias):
        return weight * 2 + bias

    @staticmethod
    def backward(ctx, grad):
        grad_weight, grad_bias = grad * 2, grad
        return grad_weight, grad_bias


def check():
    weight = torch.ones(1, requires_grad=True)
    Rescale.apply(weight, torch.ones(1)).backward()
    assert weight.grad == 2
