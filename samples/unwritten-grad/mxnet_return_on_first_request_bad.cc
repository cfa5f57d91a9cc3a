// A return under the first gradient's request also skips the second gradient.
// The shape of https://github.com/apache/mxnet/commit/f9c436be2689ac809aab5422b41f2fd768e8c4bc
template <typename xpu>
void MixBackward(const nnvm::NodeAttrs& attrs, const OpContext& ctx,
                 const std::vector<TBlob>& inputs, const std::vector<OpReqType>& req,
                 const std::vector<TBlob>& outputs) {
  if (req[0] == kNullOp) return;  // expect: GL101
  Stream<xpu>* s = ctx.get_stream<xpu>();
  Tensor<xpu, 1, float> grad = inputs[0].FlatTo1D<xpu, float>(s);
  Assign(outputs[0].FlatTo1D<xpu, float>(s), req[0], grad * 0.9f);
  Assign(outputs[1].FlatTo1D<xpu, float>(s), req[1], grad * 0.1f);
}
