import pytest

KERNELS = """
    namespace fast { template <class T, int N> void run(Tensor grad) {} }
    void blur_cuda(Tensor grad) {}
    """


def bound(tree, code, name="blur"):
    files = tree({"kernels.cu": KERNELS, "bind.cpp": code, "op.py": ""})
    return files.project.bound(name, files["op.py"])


@pytest.mark.parametrize(
    ("call", "function"),
    [
        ('m.def("blur", &blur_cuda, "A (blurred, image.");', "blur_cuda"),
        ('m.def(\n  "blur",  // why, not\n  blur_cuda);', "blur_cuda"),
        ('m.def("blur", &fast::run<float, 2>, py::call_guard<release>());', "run"),
        ('m.def("blur", (void (*)(const Tensor&, int)) &blur_cuda);', "blur_cuda"),
        ('m.def("blur", static_cast<void (*)(Tensor&, int)>(&blur_cuda));', "blur_cuda"),
        ('m.def("blur", py::overload_cast<Tensor, int>(&blur_cuda));', "blur_cuda"),
        ('m.def("blur", torch::wrap_pybind_function(blur_cuda));', "blur_cuda"),
        ('m.def("blur(Tensor(a!) grad) -> ()", blur_cuda);', "blur_cuda"),
        ('m.impl(TORCH_SELECTIVE_NAME("ns::blur"), TORCH_FN(blur_cuda));', "blur_cuda"),
        ('m.impl("blur.out", torch::kCUDA, TORCH_BOX(&blur_cuda));', "blur_cuda"),
        ('m.impl("blur", CppFunction::makeFromBoxedFunction<&blur_cuda>());', "blur_cuda"),
        ('torch::RegisterOperators().op("ns::a", &a).op("ns::blur", &blur_cuda);', "blur_cuda"),
        ('DISPATCH_TO_CUDA("blur", blur_cuda);', "blur_cuda"),
        ('#ifdef X\nm.def("a", &a\n#endif\nm.def("blur", &blur_cuda);', "blur_cuda"),
    ],
)
def test_forms(tree, call, function):
    bindings = bound(tree, f"PYBIND11_MODULE(ext, m) {{\n{call}\n}}")
    assert [binding.definition.name for binding in bindings] == [function]


@pytest.mark.parametrize(
    "call",
    [
        '// m.def("blur", &blur_cuda);',
        '/*\nm.def("blur", &blur_cuda);\n*/',
        'm.def("blur(Tensor grad) -> Tensor");',
        'm.def("blur_more", &blur_cuda);',
        'checkSameGPU("blur", blur_cuda);',
        'm.def("blur", &blur_cuda',
    ],
)
def test_what_binds_nothing(tree, call):
    assert bound(tree, f"PYBIND11_MODULE(ext, m) {{\n{call}\n}}") == []


def test_keywords_and_place(tree):
    call = 'm.def("blur", &blur_cuda, "doc", py::arg("grad"), py::arg("n") = 1, "flag"_a);'
    (binding,) = bound(tree, f"void init(Module& m) {{ {call} }}")
    assert binding.keywords == ("grad", "n", "flag")
    assert binding.span.text == 'm.def("blur", &blur_cuda'


def test_a_lambda_is_a_definition(tree):
    call = 'm.def("blur", [](Tensor a, Tensor b) { blur_cuda(b); }, py::arg("a"), py::arg("b"));'
    (binding,) = bound(tree, f"PYBIND11_MODULE(ext, m) {{ {call} }}")
    assert [parameter.name for parameter in binding.definition.lower().parameters] == ["a", "b"]
    assert binding.keywords == ("a", "b")


@pytest.mark.parametrize(
    ("code", "device", "dropped"),
    [
        ('TORCH_LIBRARY_IMPL(ns, CUDA, m) {\n m.impl("blur", blur_cuda);\n}', "CUDA", 0),
        ('STABLE_TORCH_LIBRARY_IMPL(ns, CPU, m) {\n m.impl("blur", blur_cuda);\n}', "CPU", 0),
        (
            'TORCH_LIBRARY_IMPL(ns, CPU, m) {\n}\nTORCH_LIBRARY(ns, m) {m.def("blur", blur_cuda);}',
            None,
            0,
        ),
        ("REGISTER_DISPATCH(blur, &blur_cuda);", None, 1),
        ("REGISTER_XPU_DISPATCH(blur, &blur_cuda)", "XPU", 1),
        ("REGISTER_ARCH_DISPATCH(blur, DEFAULT, &blur_cuda);", None, 1),
        ("REGISTER_DEVICE_IMPL(blur, CUDA, blur_cuda);", "CUDA", 0),
        ("REGISTER_NPU_IMPL(blur, blur_cuda);", "NPU", 0),
    ],
)
def test_devices_and_dropped_arguments(tree, code, device, dropped):
    (binding,) = bound(tree, code)
    assert (binding.device, binding.dropped_arguments) == (device, dropped)


def test_a_binding_means_the_nearest_of_several_namesakes(tree):
    code = "static void kernel() {}\nREGISTER_DISPATCH(stub, &kernel);"
    files = tree({"cpu/k.cpp": code, "cuda/k.cu": code, "old/k.cpp": "void kernel() {}"})
    bindings = files.project.bound("stub", files["old/k.cpp"])
    assert files.homes(binding.definition for binding in bindings) == ["cpu/k.cpp", "cuda/k.cu"]


def test_operators_defined_in_python(tree):
    code = '@torch.library.custom_op(\n "ns::blur", mutates_args=())\ndef _blur(x): ...'
    files = tree({"ops.py": code, "use.py": ""})
    assert [b.definition.name for b in files.project.bound("blur", files["use.py"])] == ["_blur"]
