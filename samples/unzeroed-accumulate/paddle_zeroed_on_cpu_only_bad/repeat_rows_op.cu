#include "repeat_rows_op.h"

template <typename T>
__global__ void fold_rows(const T* dout, int count, int times, T* dx) {
  CUDA_1D_KERNEL_LOOP(i, count) { platform::CudaAtomicAdd(&dx[i / times], dout[i]); }
}

template <typename T>
struct FoldRows<platform::CUDADeviceContext, T> {
  void operator()(const platform::CUDADeviceContext& dev_ctx, const Tensor& dout, int times,
                  Tensor* dx) {
    fold_rows<<<64, 256, 0, dev_ctx.stream()>>>(dout.data<T>(), dout.numel(), times, dx->data<T>());
  }
};
