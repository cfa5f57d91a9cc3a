// The kernel stores a gradient only where the mask is set.
// The shape of https://github.com/BVLC/caffe/commit/c840119b6f6fbe80e91884deecfa46b39dea753e
template <typename Dtype>
__global__ void PassKept(int count, const Dtype* top_diff, const unsigned* kept, Dtype* diff) {
  CUDA_KERNEL_LOOP(i, count) {
    if (kept[i]) diff[i] = top_diff[i];
  }
}

template <typename Dtype>
void SieveLayer<Dtype>::Backward_gpu(const vector<Blob<Dtype>*>& top,
    const vector<bool>& propagate_down, const vector<Blob<Dtype>*>& bottom) {
  if (!propagate_down[0]) return;
  Dtype* diff = bottom[0]->mutable_gpu_diff();  // expect: GL103
  const int count = bottom[0]->count();
  PassKept<Dtype><<<CAFFE_GET_BLOCKS(count), CAFFE_CUDA_NUM_THREADS>>>(
      count, top[0]->gpu_diff(), kept_.gpu_data(), diff);
}
