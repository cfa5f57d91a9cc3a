"""MAISI's U-Net cannot train with ControlNet residuals, which it adds to kept activations.

pip install monai==1.6.2 einops
"""

import torch
from monai.apps.generation.maisi.networks.diffusion_model_unet_maisi import DiffusionModelUNetMaisi

model = DiffusionModelUNetMaisi(
    spatial_dims=2,
    in_channels=1,
    out_channels=1,
    num_res_blocks=1,
    num_channels=(8, 8),
    attention_levels=(False, False),
    norm_num_groups=8,
)
image, step = torch.randn(1, 1, 8, 8), torch.tensor([1])
for residuals in (None, [torch.zeros(1, 8, size, size) for size in (8, 8, 4, 4)]):
    model(image, step, down_block_additional_residuals=residuals).sum().backward()
    print(f"{len(residuals or [])} residuals: backward ran", flush=True)
