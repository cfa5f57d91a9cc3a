// The repaired twin of mxnet_return_on_first_request_bad.cc, which describes the fault.
template <typename xpu>
void MixBackward(const nnvm::NodeAttrs& attrs, const OpContext& ctx,
                 const std::vector<TBlob>& inputs, const std::vector<OpReqType>& req,
                 const std::vector<TBlob>& outputs) {
  if (req[0] == kNullOp && req[1] == kNullOp) return;
  Stream<xpu>* s = ctx.get_stream<xpu>();
  Tensor<xpu, 1, float> grad = inputs[0].FlatTo1D<xpu, float>(s);
  Assign(outputs[0].FlatTo1D<xpu, float>(s), req[0], grad * 0.9f);
  Assign(outputs[1].FlatTo1D<xpu, float>(s), req[1], grad * 0.1f);
}
