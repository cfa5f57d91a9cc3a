// The repaired twin of nnabla_needs_both_flags_bad.cpp, which describes the fault.
template <typename T>
void Gate<T>::backward_impl(const Variables& inputs, const Variables& outputs,
                            const vector<bool>& propagate_down, const vector<bool>& accum) {
  if (!(propagate_down[0] || propagate_down[1])) return;
  const T* dy = outputs[0]->get_grad_pointer<T>(this->ctx_);
  const T* x = inputs[0]->get_data_pointer<T>(this->ctx_);
  const T* gate = inputs[1]->get_data_pointer<T>(this->ctx_);
  if (propagate_down[0]) {
    T* dx = inputs[0]->cast_grad_and_get_pointer<T>(this->ctx_, false);
    for (int i = 0; i < inputs[0]->size(); ++i) dx[i] += dy[i] * gate[i];
  }
  if (propagate_down[1]) {
    T* dgate = inputs[1]->cast_grad_and_get_pointer<T>(this->ctx_, false);
    for (int i = 0; i < inputs[1]->size(); ++i) dgate[i] += dy[i] * x[i];
  }
}
