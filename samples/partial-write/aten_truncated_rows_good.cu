// The repaired twin of aten_truncated_rows_bad.cu, which describes the fault.
#include <ATen/ATen.h>

template <typename T>
__global__ void copy_prefixes(const T* grad, const int* lengths, int width, T* grad_input) {
  const int row = blockIdx.x, column = threadIdx.x;
  if (column < lengths[row]) grad_input[row * width + column] = grad[row * width + column];
}

at::Tensor trim_rows_backward_cuda(const at::Tensor& grad, const at::Tensor& lengths) {
  at::Tensor grad_input;
  AT_DISPATCH_FLOATING_TYPES(grad.scalar_type(), "trim_rows_backward", [&] {
    grad_input = at::zeros(grad.sizes(), grad.options());
    copy_prefixes<<<grad.size(0), grad.size(1)>>>(grad.data_ptr<scalar_t>(),
        lengths.data_ptr<int>(), grad.size(1), grad_input.data_ptr<scalar_t>());
  });
  return grad_input;
}
