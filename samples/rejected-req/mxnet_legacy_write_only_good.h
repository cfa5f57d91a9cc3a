// The repaired twin of mxnet_legacy_write_only_bad.h, which describes the fault.
template <typename xpu>
class NegateOp : public Operator {
 public:
  void Backward(const OpContext& ctx, const std::vector<TBlob>& out_grad,
                const std::vector<TBlob>& in_data, const std::vector<TBlob>& out_data,
                const std::vector<OpReqType>& req, const std::vector<TBlob>& in_grad,
                const std::vector<TBlob>& aux) override {
    Stream<xpu>* s = ctx.get_stream<xpu>();
    Tensor<xpu, 2> grad = out_grad[0].FlatTo2D<xpu, real_t>(s);
    Tensor<xpu, 2> data_grad = in_grad[0].FlatTo2D<xpu, real_t>(s);
    Assign(data_grad, req[0], grad * -1.0f);
  }
};
