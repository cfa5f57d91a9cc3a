# The allocation is in Python, and the addition lies behind a binding and a device registry.
# The shape of https://github.com/rusty1s/pytorch_spline_conv/commit/3faacaf38505e558249480aff99b147d035e3bde
import torch

from .loader import load_extension

extension = load_extension("_ext")


class Stretch(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x.repeat_interleave(2)

    @staticmethod
    def backward(ctx, grad):
        grad_x = grad.new_empty(grad.numel() // 2)  # expect: GL102
        extension.stretch_backward(grad.contiguous(), grad_input=grad_x)
        return grad_x
