// The repaired twin of aten_empty_batch_bad.cpp, which describes the fault.
#include <ATen/ATen.h>

at::Tensor project_weight_backward(const at::Tensor& grad, const at::Tensor& input) {
  const int64_t batch = input.size(0);
  at::Tensor grad_weight = at::empty({grad.size(1), input.size(1)}, input.options());
  if (batch == 0) {
    return grad_weight.zero_();
  }
  at::mm_out(grad_weight, grad.t(), input);
  return grad_weight;
}
