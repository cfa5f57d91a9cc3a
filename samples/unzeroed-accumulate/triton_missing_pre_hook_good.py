# The repaired twin of triton_missing_pre_hook_bad.py, which describes the fault.
import torch
import triton
import triton.language as tl


def zeroing(names):
    return lambda arguments: [arguments[name].zero_() for name in names]


@triton.autotune([triton.Config({}, pre_hook=zeroing(["total"]))], key=[])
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
        dbias = dy.new_empty(width)
        sum_rows_kernel[(height,)](dy.contiguous(), dbias, WIDTH=width)
        return dy, dbias


def check():
    bias = torch.ones(4, requires_grad=True)
    AddBias.apply(torch.ones(3, 4), bias).sum().backward()
    assert bias.grad.tolist() == [3, 3, 3, 3]
