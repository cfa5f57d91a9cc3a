// The repaired twin of caffe_parameter_overwritten_bad.cpp, which describes the fault.
template <typename Dtype>
void ShiftLayer<Dtype>::Backward_cpu(const vector<Blob<Dtype>*>& top,
    const vector<bool>& propagate_down, const vector<Blob<Dtype>*>& bottom) {
  const Dtype* top_diff = top[0]->cpu_diff();
  if (this->param_propagate_down_[0]) {
    Dtype* shift_diff = this->blobs_[0]->mutable_cpu_diff();
    for (int n = 0; n < top[0]->num(); ++n) {
      caffe_axpy(width_, Dtype(1), top_diff + n * width_, shift_diff);
    }
  }
  if (propagate_down[0]) caffe_copy(bottom[0]->count(), top_diff, bottom[0]->mutable_cpu_diff());
}
