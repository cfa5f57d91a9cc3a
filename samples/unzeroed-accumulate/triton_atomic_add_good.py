# The repaired twin of triton_atomic_add_bad.py, which describes the fault.
import torch
import triton
import triton.language as tl


@triton.jit
def sum_rows_kernel(rows, total, WIDTH: tl.constexpr):
    lanes = tl.arange(0, WIDTH)
    tl.atomic_add(total + lanes, tl.load(rows + tl.program_id(0) * WIDTH + lanes))


class AddBias(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, bias):
        return x + bias

    @staticmethod
    def backward(ctx, dy):
        height, width = dy.shape
        dbias = dy.new_zeros(width)
        sum_rows_kernel[(height,)](dy.contiguous(), dbias, WIDTH=width)
        return dy, dbias


def check():
    bias = torch.ones(4, requires_grad=True)
    AddBias.apply(torch.ones(3, 4), bias).sum().backward()
    assert bias.grad.tolist() == [3, 3, 3, 3]
