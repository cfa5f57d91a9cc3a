// The repaired twin of paddle_enforced_output_bad.cc, which describes the fault.
namespace phi {

template <typename T, typename Context>
void HalfSquareDoubleGradKernel(const Context& dev_ctx, const DenseTensor& x,
                                const DenseTensor& dout, const DenseTensor& ddx,
                                DenseTensor* dx, DenseTensor* ddout) {
  if (dx) MultiplyKernel<T>(dev_ctx, ddx, dout, dx);
  if (ddout) MultiplyKernel<T>(dev_ctx, ddx, x, ddout);
}

}  // namespace phi
