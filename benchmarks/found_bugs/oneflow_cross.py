"""linalg.cross fails in backward when one operand needs no gradient.

pip install oneflow==0.9.0 'numpy<1.24' 'nvidia-cudnn-cu11<9'  # Python 3.10
"""

import oneflow as flow

for frozen in (False, True):
    a = flow.tensor([1.0, 0.0, 0.0], requires_grad=True)
    b = flow.tensor([0.0, 1.0, 0.0], requires_grad=not frozen)
    flow.linalg.cross(a, b).sum().backward()
    print(f"frozen b {frozen}: a.grad", a.grad.tolist(), flush=True)
