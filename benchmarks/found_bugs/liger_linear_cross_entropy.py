"""The fused linear cross-entropy scales its saved gradients in place on every backward pass.

pip install torch triton && pip install --no-deps liger-kernel==0.8.7
Without a GPU, set TRITON_INTERPRET=1.
"""

import torch
from liger_kernel.ops.fused_linear_cross_entropy import LigerFusedLinearCrossEntropyFunction

device = "cuda" if torch.cuda.is_available() else "cpu"
x = torch.zeros(1, 2, device=device, requires_grad=True)
weight, target = torch.eye(2, device=device), torch.zeros(1, dtype=torch.long, device=device)
for name, loss in (
    ("torch", torch.nn.functional.cross_entropy(x @ weight.T, target)),
    ("liger", LigerFusedLinearCrossEntropyFunction.apply(x, weight, target)[0]),
):
    passes = [torch.autograd.grad(3 * loss, x, retain_graph=True)[0][0, 0].item() for _ in range(2)]
    print(f"{name}: two backward passes give", passes)
