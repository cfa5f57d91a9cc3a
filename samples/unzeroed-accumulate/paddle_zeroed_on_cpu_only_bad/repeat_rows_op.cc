#include "repeat_rows_op.h"

template <typename T>
struct FoldRows<platform::CPUDeviceContext, T> {
  void operator()(const platform::CPUDeviceContext& dev_ctx, const Tensor& dout, int times,
                  Tensor* dx) {
    math::SetConstant<platform::CPUDeviceContext, T>()(dev_ctx, dx, 0);
    for (int i = 0; i < dout.numel(); ++i) dx->data<T>()[i / times] += dout.data<T>()[i];
  }
};
