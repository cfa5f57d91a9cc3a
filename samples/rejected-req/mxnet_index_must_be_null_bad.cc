// Indices that are computed from trained values do get a request, and the check then aborts.
// The shape of https://github.com/apache/mxnet/commit/0455a112c9aaa681b3e3e194975eb46d8ac4fcc3
namespace lookup {
enum Inputs { kTable, kIndex };
}

template <typename xpu>
void LookupBackward(const nnvm::NodeAttrs& attrs, const OpContext& ctx,
                    const std::vector<TBlob>& inputs, const std::vector<OpReqType>& req,
                    const std::vector<TBlob>& outputs) {
  Stream<xpu>* s = ctx.get_stream<xpu>();
  CHECK_EQ(req[lookup::kIndex], kNullOp) << "indices have no gradient";  // expect: GL201
  if (req[lookup::kTable] == kNullOp) return;
  Tensor<xpu, 2> table = outputs[lookup::kTable].get<xpu, 2, real_t>(s);
  if (req[lookup::kTable] != kAddTo) table = 0;
  AddTakeGrad(table, inputs[1].get<xpu, 1, real_t>(s), inputs[0].get<xpu, 2, real_t>(s));
}
