// The repaired twin of paddle_phi_untested_outputs_bad.cc, which describes the fault.
namespace phi {

template <typename T, typename Context>
void HypotGradKernel(const Context& dev_ctx, const DenseTensor& x, const DenseTensor& y,
                     const DenseTensor& out, const DenseTensor& out_grad,
                     DenseTensor* x_grad, DenseTensor* y_grad) {
  T* dx = x_grad ? dev_ctx.template Alloc<T>(x_grad) : nullptr;
  T* dy = y_grad ? dev_ctx.template Alloc<T>(y_grad) : nullptr;
  for (int i = 0; i < out.numel(); ++i) {
    const T ratio = out_grad.data<T>()[i] / out.data<T>()[i];
    if (dx) dx[i] = ratio * x.data<T>()[i];
    if (dy) dy[i] = ratio * y.data<T>()[i];
  }
}

}  // namespace phi
