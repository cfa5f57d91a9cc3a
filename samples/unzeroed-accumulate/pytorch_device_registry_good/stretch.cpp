#include <torch/extension.h>

void stretch_backward_impl(Tensor grad_output, Tensor grad_input) {
  DISPATCH_DEVICE_IMPL(stretch_backward_impl, grad_output, grad_input);
}

void stretch_backward(Tensor grad_output, Tensor grad_input) {
  stretch_backward_impl(grad_output, grad_input);
}

PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  m.def("stretch_backward", &stretch_backward, py::arg("grad_output"), py::arg("grad_input"));
}
