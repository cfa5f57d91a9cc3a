"""fmod fails in backward when the divisor needs no gradient.

pip install oneflow==0.9.0 'numpy<1.24' 'nvidia-cudnn-cu11<9'  # Python 3.10
"""

import oneflow as flow

for frozen in (False, True):
    x = flow.tensor([5.0], requires_grad=True)
    divisor = flow.tensor([3.0, 3.0], requires_grad=not frozen)
    flow.fmod(x, divisor).sum().backward()
    print(f"frozen divisor {frozen}: x.grad", x.grad.item(), flush=True)
