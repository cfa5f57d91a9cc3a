# The repaired twin of triton_state_never_stored_bad.py, which describes the fault.
import torch
import triton
import triton.language as tl


@triton.jit
def running_sum_backward_kernel(dy, dx, dstart, steps, WIDTH: tl.constexpr):
    lanes = tl.arange(0, WIDTH)
    carried = tl.zeros([WIDTH], tl.float32)
    for back in range(steps):
        row = (steps - 1 - back) * WIDTH + lanes
        carried += tl.load(dy + row)
        tl.store(dx + row, carried)
    tl.store(dstart + lanes, carried)


class RunningSum(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, start):
        return start + x.cumsum(0)

    @staticmethod
    def backward(ctx, dy):
        steps, width = dy.shape
        dx = dy.new_empty(steps, width)
        dstart = dy.new_empty(width)
        running_sum_backward_kernel[(1,)](dy.contiguous(), dx, dstart, steps, WIDTH=width)
        return dx, dstart


def check():
    x, start = torch.ones(3, 4), torch.ones(4, requires_grad=True)
    RunningSum.apply(x, start).sum().backward()
    assert start.grad.tolist() == [3, 3, 3, 3]
