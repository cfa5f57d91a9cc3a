"""RoPE's backward rotates its incoming gradient in place, which another branch also gets.

pip install torch triton && pip install --no-deps liger-kernel==0.8.7
Without a GPU, set TRITON_INTERPRET=1.
"""

import torch
from liger_kernel.ops.rope import LigerRopeFunction

device = "cuda" if torch.cuda.is_available() else "cpu"
cos, sin = torch.zeros(1, 1, 2, device=device), torch.ones(1, 1, 2, device=device)
for shared in (False, True):
    q, k, shift = (torch.ones(1, 1, 1, 2, device=device, requires_grad=True) for _ in range(3))
    other = shift * 1
    rotated, _ = LigerRopeFunction.apply(q * 1, k * 1, cos, sin)
    y = other + (rotated if shared else rotated * 1)
    (y * torch.tensor([1.0, 2.0], device=device)).sum().backward()
    print(f"shared gradient {shared}: shift.grad", shift.grad.flatten().tolist())
