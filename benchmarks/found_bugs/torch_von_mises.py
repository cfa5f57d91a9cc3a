"""VonMises.log_prob has a NaN gradient for small concentrations.

pip install torch==2.13.0
"""

import torch

for value in (1e-5, 1e-6):
    concentration = torch.tensor(value, requires_grad=True)
    log_prob = torch.distributions.VonMises(0.0, concentration).log_prob(torch.tensor(0.5))
    log_prob.backward()
    print(f"concentration {value}: log_prob {log_prob:.3f}, gradient {concentration.grad:.3f}")
