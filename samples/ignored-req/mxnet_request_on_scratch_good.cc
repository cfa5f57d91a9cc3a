// The repaired twin of mxnet_request_on_scratch_bad.cc, which describes the fault.
template <typename xpu>
void GramBackward(const nnvm::NodeAttrs& attrs, const OpContext& ctx,
                  const std::vector<TBlob>& inputs, const std::vector<OpReqType>& req,
                  const std::vector<TBlob>& outputs) {
  Stream<xpu>* s = ctx.get_stream<xpu>();
  Tensor<xpu, 2> grad = inputs[0].get<xpu, 2, real_t>(s);
  Tensor<xpu, 2> other = inputs[1].get<xpu, 2, real_t>(s);
  Tensor<xpu, 2> dx = outputs[0].get<xpu, 2, real_t>(s);
  Tensor<xpu, 2> work = ctx.requested[0].get_space<xpu>(Shape2(dx.size(1), dx.size(0)), s);
  linalg_gemm(other, grad, work, false, true, s, kWriteTo);
  Assign(dx, req[0], work.T());
}
