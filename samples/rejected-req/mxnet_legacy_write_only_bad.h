// The runtime asks to add whenever the input has many consumers.
// The shape of https://github.com/apache/mxnet/commit/6e24a34886570800cd95c25c5c02d2eb9b282338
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
    CHECK_EQ(req[0], kWriteTo);  // expect: GL201
    data_grad = grad * -1.0f;
  }
};
