# The repaired twin of pytorch_pybind_extension_bad, which describes the fault.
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
        grad_table = torch.zeros_like(table)
        bins_cuda.fill_bins(grad.contiguous(), bins, grad_table)
        return grad_table, None
