// Either gradient is null when its input is frozen, and `Alloc` dereferences it.
// The shape of https://github.com/tc20042008/Paddle/commit/1bf2ab48587395143deea0d7b8bd0c3923a2ccb2
namespace phi {

template <typename T, typename Context>
void HypotGradKernel(const Context& dev_ctx, const DenseTensor& x, const DenseTensor& y,
                     const DenseTensor& out, const DenseTensor& out_grad,
                     DenseTensor* x_grad, DenseTensor* y_grad) {
  T* dx = dev_ctx.template Alloc<T>(x_grad);  // expect: GL104
  T* dy = dev_ctx.template Alloc<T>(y_grad);  // expect: GL104
  for (int i = 0; i < out.numel(); ++i) {
    const T ratio = out_grad.data<T>()[i] / out.data<T>()[i];
    dx[i] = ratio * x.data<T>()[i];
    dy[i] = ratio * y.data<T>()[i];
  }
}

}  // namespace phi
