"""TNT cannot train with attention dropout, which overwrites the result of softmax.

pip install timm==1.0.32
"""

import timm
import torch

for rate in (0.0, 0.1):
    model = timm.create_model("tnt_s_patch16_224", img_size=32, attn_drop_rate=rate).train()
    model(torch.randn(1, 3, 32, 32)).sum().backward()
    print(f"attn_drop_rate {rate}: backward ran", flush=True)
