# `reset_to_zero` acts only while tuning. A config's `pre_hook` runs before every launch.
# The shape of https://github.com/dzhwinter/Paddle/commit/6ca37448acc17719f633af515f553a475c0842db
import torch
import triton
import triton.language as tl


@triton.autotune([triton.Config({})], key=[], reset_to_zero=["total"])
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
        dbias = dy.new_empty(width)  # expect: GL102
        sum_rows_kernel[(height,)](dy.contiguous(), dbias, WIDTH=width)
        return dy, dbias


def check():
    bias = torch.ones(4, requires_grad=True)
    AddBias.apply(torch.ones(3, 4), bias).sum().backward()
    assert bias.grad.tolist() == [3, 3, 3, 3]
