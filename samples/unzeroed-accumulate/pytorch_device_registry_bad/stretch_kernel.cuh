template <typename T>
__global__ void stretch_backward_kernel(int count, const T* grad_output, T* grad_input) {
  CUDA_1D_KERNEL_LOOP(i, count) { atomicAdd(grad_input + i / 2, grad_output[i]); }
}
