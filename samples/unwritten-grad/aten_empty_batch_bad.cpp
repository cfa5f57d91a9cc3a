// An empty batch has an empty input gradient, but the weight's gradient keeps its size.
// The shape of https://github.com/pytorch/FBGEMM/commit/ecf8466a131003a2603831a966961612d5cba2b3
#include <ATen/ATen.h>

at::Tensor project_weight_backward(const at::Tensor& grad, const at::Tensor& input) {
  const int64_t batch = input.size(0);
  at::Tensor grad_weight = at::empty({grad.size(1), input.size(1)}, input.options());
  if (batch == 0) {
    return grad_weight;  // expect: GL101
  }
  at::mm_out(grad_weight, grad.t(), input);
  return grad_weight;
}
