"""meshgrid gives its third input no gradient when the first two need none.

pip install nnabla==1.39.0  # Python 3.10
"""

import nnabla as nn
import nnabla.functions as F
import numpy as np

for frozen in (False, True):
    x, y = (nn.Variable.from_numpy_array(np.ones(2), need_grad=not frozen) for _ in range(2))
    z = nn.Variable.from_numpy_array(np.ones(2), need_grad=True)
    z.grad.zero()
    loss = F.sum(F.meshgrid(x, y, z, ij_indexing=True)[2])
    loss.forward()
    loss.backward()
    print(f"frozen x and y {frozen}: z.g", z.g)
