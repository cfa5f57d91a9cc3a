# The repaired twin of pytorch_device_registry_bad, which describes the fault.
import torch

from .loader import load_extension

extension = load_extension("_ext")


class Stretch(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x.repeat_interleave(2)

    @staticmethod
    def backward(ctx, grad):
        grad_x = grad.new_zeros(grad.numel() // 2)
        extension.stretch_backward(grad.contiguous(), grad_input=grad_x)
        return grad_x
