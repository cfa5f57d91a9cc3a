// The repaired twin of caffe_stale_bottom_diff_bad.cu, which describes the fault.
template <typename Dtype>
__global__ void RouteToWinners(int count, const Dtype* top_diff, const int* winners, Dtype* diff) {
  CUDA_KERNEL_LOOP(i, count) { caffe_gpu_atomic_add(top_diff[i], diff + winners[i]); }
}

template <typename Dtype>
void WinnerLayer<Dtype>::Backward_gpu(const vector<Blob<Dtype>*>& top,
    const vector<bool>& propagate_down, const vector<Blob<Dtype>*>& bottom) {
  if (!propagate_down[0]) return;
  Dtype* diff = bottom[0]->mutable_gpu_diff();
  caffe_gpu_set(bottom[0]->count(), Dtype(0), diff);
  const int count = top[0]->count();
  RouteToWinners<Dtype><<<CAFFE_GET_BLOCKS(count), CAFFE_CUDA_NUM_THREADS>>>(
      count, top[0]->gpu_diff(), winners_.gpu_data(), diff);
}
