// The repaired twin of mxnet_index_must_be_null_bad.cc, which describes the fault.
namespace lookup {
enum Inputs { kTable, kIndex };
}

template <typename xpu>
void LookupBackward(const nnvm::NodeAttrs& attrs, const OpContext& ctx,
                    const std::vector<TBlob>& inputs, const std::vector<OpReqType>& req,
                    const std::vector<TBlob>& outputs) {
  Stream<xpu>* s = ctx.get_stream<xpu>();
  Fill(s, outputs[lookup::kIndex], req[lookup::kIndex], 0);
  if (req[lookup::kTable] == kNullOp) return;
  Tensor<xpu, 2> table = outputs[lookup::kTable].get<xpu, 2, real_t>(s);
  if (req[lookup::kTable] != kAddTo) table = 0;
  AddTakeGrad(table, inputs[1].get<xpu, 1, real_t>(s), inputs[0].get<xpu, 2, real_t>(s));
}
