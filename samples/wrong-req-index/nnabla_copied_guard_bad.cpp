// The second block is a copy of the first, and still tests the first input's flag.
// The shape of https://github.com/apache/mxnet/commit/dd954b45a35d5eb9e8cdb6c6e19dd872a0a3d84d
template <typename T>
void Midpoint<T>::backward_impl(const Variables& inputs, const Variables& outputs,
                                const vector<bool>& propagate_down, const vector<bool>& accum) {
  const T* dy = outputs[0]->get_grad_pointer<T>(this->ctx_);
  if (propagate_down[0]) {
    T* da = inputs[0]->cast_grad_and_get_pointer<T>(this->ctx_, false);
    for (int i = 0; i < inputs[0]->size(); ++i) da[i] += dy[i] / 2;
  }
  if (propagate_down[0]) {
    T* db = inputs[1]->cast_grad_and_get_pointer<T>(this->ctx_, false);
    for (int i = 0; i < inputs[1]->size(); ++i) db[i] += dy[i] / 2;  // expect: GL203
  }
}
