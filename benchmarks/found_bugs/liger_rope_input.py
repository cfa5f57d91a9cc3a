"""RoPE rotates its input in place unnoticed, so the input's other users get wrong gradients.

pip install torch triton && pip install --no-deps liger-kernel==0.8.7
Without a GPU, set TRITON_INTERPRET=1.
"""

import torch
from liger_kernel.ops.rope import LigerRopeFunction

device = "cuda" if torch.cuda.is_available() else "cpu"
cos, sin = torch.zeros(1, 1, 2, device=device), torch.ones(1, 1, 2, device=device)
for copied in (True, False):
    x = torch.tensor([[[[1.0, 2.0]]]], device=device, requires_grad=True)
    q = x * 1
    penalty = q.square().sum()
    LigerRopeFunction.apply(q.clone() if copied else q, torch.ones_like(q), cos, sin)
    penalty.backward()
    print(f"copied input {copied}: x.grad", x.grad.flatten().tolist())
