# Python allocates the gradient, and a CUDA kernel behind a binding adds to it.
# The shape of https://github.com/rusty1s/pytorch_spline_conv/commit/3faacaf38505e558249480aff99b147d035e3bde
import torch

import bins_cuda


class ReadBins(torch.autograd.Function):
    @staticmethod
    def forward(ctx, table, bins):
        ctx.save_for_backward(table, bins)
        return table[bins]

    @staticmethod
    def backward(ctx, grad):
        table, bins = ctx.saved_tensors
        grad_table = torch.empty_like(table)  # expect: GL102
        bins_cuda.fill_bins(grad.contiguous(), bins, grad_table)
        return grad_table, None
