// The request is applied to a workspace, which is then copied over the gradient.
// The shape of https://github.com/apache/mxnet/commit/9de2a48fabf1b8a60eb539640dea4c0637b5522b
template <typename xpu>
void GramBackward(const nnvm::NodeAttrs& attrs, const OpContext& ctx,
                  const std::vector<TBlob>& inputs, const std::vector<OpReqType>& req,
                  const std::vector<TBlob>& outputs) {
  Stream<xpu>* s = ctx.get_stream<xpu>();
  Tensor<xpu, 2> grad = inputs[0].get<xpu, 2, real_t>(s);
  Tensor<xpu, 2> other = inputs[1].get<xpu, 2, real_t>(s);
  Tensor<xpu, 2> dx = outputs[0].get<xpu, 2, real_t>(s);
  Tensor<xpu, 2> work = ctx.requested[0].get_space<xpu>(Shape2(dx.size(1), dx.size(0)), s);
  linalg_gemm(other, grad, work, false, true, s, req[0]);
  dx = work.T();  // expect: GL202
}
