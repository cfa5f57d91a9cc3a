"""JukeboxLoss has a NaN gradient if a frequency is absent from the prediction.

pip install monai==1.6.2
"""

import torch
from monai.losses import JukeboxLoss

flat = torch.full((4, 4), 0.5)
one_bright_pixel = flat.clone()
one_bright_pixel[0, 0] = 1.0
for name, image in (("one bright pixel", one_bright_pixel), ("flat image", flat)):
    prediction = image[None, None].requires_grad_()
    loss = JukeboxLoss(spatial_dims=2)(prediction, torch.eye(4)[None, None])
    loss.backward()
    finite = [bool(tensor.isfinite().all()) for tensor in (loss, prediction.grad)]
    print(f"{name}: loss and gradient are finite:", finite)
