# A program that has nothing to compute returns without storing its zeros.
# The shape of https://github.com/Dao-AILab/flash-attention/commit/db2f80692cbe2b4e8fcf149b5b45e863f6b70c58
import torch
import triton
import triton.language as tl


@triton.jit
def copy_live_rows_kernel(dy, live, dx, WIDTH: tl.constexpr):
    row = tl.program_id(0)
    cells = row * WIDTH + tl.arange(0, WIDTH)
    if tl.load(live + row) == 0:
        return
    tl.store(dx + cells, tl.load(dy + cells))


class DropRows(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, live):
        ctx.save_for_backward(live)
        return x * live[:, None]

    @staticmethod
    def backward(ctx, dy):
        (live,) = ctx.saved_tensors
        dx = dy.new_empty(dy.shape)  # expect: GL103
        copy_live_rows_kernel[(len(dy),)](dy.contiguous(), live, dx, WIDTH=dy.shape[1])
        return dx, None


def check():
    x = torch.ones(2, 2, requires_grad=True)
    DropRows.apply(x, torch.tensor([1, 0])).sum().backward()
    assert x.grad.tolist() == [[1, 1], [0, 0]]
