"""dropout with an addend fails in backward when only the addend needs a gradient.

pip install oneflow==0.9.0 'numpy<1.24' 'nvidia-cudnn-cu11<9'  # Python 3.10
"""

import oneflow as flow

for frozen in (False, True):
    x = flow.ones(2, requires_grad=not frozen)
    addend = flow.ones(2, requires_grad=True)
    flow.nn.Dropout(0.5)(x, addend=addend).sum().backward()
    gradient = None if addend.grad is None else addend.grad.tolist()
    print(f"frozen x {frozen}: addend.grad", gradient, flush=True)
