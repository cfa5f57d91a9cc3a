"""dense_mincut_pool has a NaN gradient once the clusters are cleanly separated.

pip install torch torch-geometric==2.8.1
"""

import torch
from torch_geometric.nn import dense_mincut_pool

two_components = torch.block_diag(torch.ones(2, 2), torch.ones(2, 2))[None]
for margin in (1.0, 60.0):
    logits = (margin * torch.tensor([[[1, -1], [1, -1], [-1, 1], [-1, 1]]])).requires_grad_()
    features, adjacency, _, _ = dense_mincut_pool(torch.ones(1, 4, 2), two_components, logits)
    loss = (adjacency @ features).sum()
    loss.backward()
    finite = [bool(tensor.isfinite().all()) for tensor in (loss, logits.grad)]
    print(f"margin {margin}: loss and gradient are finite:", finite)
