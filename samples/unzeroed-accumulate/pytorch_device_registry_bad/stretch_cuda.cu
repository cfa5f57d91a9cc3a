#include "stretch_kernel.cuh"

void stretch_backward_cuda(Tensor grad_output, Tensor grad_input) {
  const int count = grad_output.numel();
  stretch_backward_kernel<<<GET_BLOCKS(count), 256>>>(count, grad_output.data_ptr<float>(),
                                                      grad_input.data_ptr<float>());
}

REGISTER_DEVICE_IMPL(stretch_backward_impl, CUDA, stretch_backward_cuda);
