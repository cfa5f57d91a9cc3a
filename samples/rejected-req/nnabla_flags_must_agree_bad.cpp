// Freezing just one of the two inputs aborts.
// The shape of https://github.com/sony/nnabla/commit/c6efa6becc85bd66777bf8cc16ed330fced01692
template <typename T>
void Difference<T>::backward_impl(const Variables& inputs, const Variables& outputs,
                                  const vector<bool>& propagate_down, const vector<bool>& accum) {
  NBLA_CHECK(propagate_down[0] == propagate_down[1], error_code::value, "mixed");  // expect: GL201
  const T* dy = outputs[0]->get_grad_pointer<T>(this->ctx_);
  if (propagate_down[0]) {
    T* da = inputs[0]->cast_grad_and_get_pointer<T>(this->ctx_, false);
    for (int i = 0; i < inputs[0]->size(); ++i) da[i] += dy[i];
  }
  if (propagate_down[1]) {
    T* db = inputs[1]->cast_grad_and_get_pointer<T>(this->ctx_, false);
    for (int i = 0; i < inputs[1]->size(); ++i) db[i] -= dy[i];
  }
}
