// The guard tests the address of the tensor, which is never null, instead of its data.
// The shape of https://github.com/SpaceIm/pytorch/commit/1694fde7ebff68c23141217879111ed2b57e5b64
#include <ATen/ATen.h>

static void fill_input_gradient(const at::Tensor& grad, float gain, at::Tensor* dx) {
  float* data = dx->defined() ? dx->data_ptr<float>() : nullptr;
  if (dx != nullptr) {
    const float* dy = grad.data_ptr<float>();
    for (int64_t i = 0; i < grad.numel(); ++i) data[i] = gain * dy[i];
  }
}

std::tuple<at::Tensor, at::Tensor> gain_and_shift_backward(const at::Tensor& grad, float gain,
                                                           std::array<bool, 2> output_mask) {
  at::Tensor dx, dshift;
  if (output_mask[0]) dx = at::empty_like(grad);
  if (output_mask[1]) dshift = grad.sum();
  fill_input_gradient(grad, gain, &dx);  // expect: GL104
  return std::make_tuple(dx, dshift);
}
