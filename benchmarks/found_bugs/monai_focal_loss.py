"""FocalLoss with gamma below 1 has a NaN gradient once a prediction is confident and right.

pip install monai==1.6.2
"""

import torch
from monai.losses import FocalLoss

target = torch.tensor([[[1.0], [0.0]]])
for margin in (2.0, 20.0):
    logits = (margin * target).requires_grad_()
    loss = FocalLoss(gamma=0.5, use_softmax=True)(logits, target)
    loss.backward()
    finite = [bool(tensor.isfinite().all()) for tensor in (loss, logits.grad)]
    print(f"margin {margin}: loss and gradient are finite:", finite)
