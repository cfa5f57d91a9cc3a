"""deformable_convolution gives offset and mask no gradient when the image needs none.

pip install nnabla==1.39.0  # Python 3.10
"""

import nnabla as nn
import nnabla.functions as F
import numpy as np

for frozen in (False, True):
    image = nn.Variable.from_numpy_array(np.arange(4.0).reshape(1, 1, 2, 2), need_grad=not frozen)
    weight = nn.Variable.from_numpy_array(np.ones((1, 1, 1, 1)), need_grad=True)
    offset = nn.Variable.from_numpy_array(np.full((1, 2, 2, 2), 0.25), need_grad=True)
    mask = nn.Variable.from_numpy_array(np.ones((1, 1, 2, 2)), need_grad=True)
    offset.grad.zero()
    mask.grad.zero()
    loss = F.sum(F.deformable_convolution(image, weight, offset, mask))
    loss.forward()
    loss.backward()
    print(f"frozen image {frozen}: sums of offset.g and mask.g", offset.g.sum(), mask.g.sum())
