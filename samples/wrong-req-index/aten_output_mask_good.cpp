// Slot i of the mask belongs to slot i of the result.
// The shape of https://github.com/rusty1s/pytorch_sparse/commit/0ae0e7842fc67f5372eae6308ac84e79fcc2a9a3
#include <ATen/ATen.h>

std::tuple<at::Tensor, at::Tensor> gate_backward(const at::Tensor& grad, const at::Tensor& x,
                                                 const at::Tensor& gate,
                                                 std::array<bool, 2> output_mask) {
  at::Tensor grad_x, grad_gate;
  if (output_mask[0]) {
    grad_x = grad * gate;
  }
  if (output_mask[1]) {
    grad_gate = grad * x;
  }
  return std::make_tuple(grad_x, grad_gate);
}
