"""A transposed convolution fails in backward when its weight is frozen.

pip install oneflow==0.9.0 'numpy<1.24' 'nvidia-cudnn-cu11<9'  # Python 3.10
"""

import oneflow as flow

for frozen in (False, True):
    x = flow.ones(1, 1, 1, 1, requires_grad=True)
    layer = flow.nn.ConvTranspose2d(1, 1, 2, bias=False)
    flow.nn.init.ones_(layer.weight)
    layer.weight.requires_grad = not frozen
    layer(x).sum().backward()
    print(f"frozen weight {frozen}: x.grad", x.grad.item(), flush=True)
