// The repaired twin of paddle_times_zero_bad.cc, which describes the fault.
namespace phi {

template <typename T, typename Context>
void CountNonzeroGradKernel(const Context& dev_ctx, const DenseTensor& out_grad,
                            DenseTensor* x_grad) {
  dev_ctx.template Alloc<T>(x_grad);
  auto dx = EigenVector<T>::Flatten(*x_grad);
  dx.device(*dev_ctx.eigen_device()) = dx.constant(0);
}

}  // namespace phi
