"""nnabla: `propagate_down`, `accum` and write-only casts."""

from snippets import FINE, SILENT, UNCHECKED, Frame, known_gap, table

BACKWARD = Frame(
    "op.cu",
    """
    template <typename T, bool add> __global__ void twice(int size, T* to, const T* from) {
      NBLA_CUDA_KERNEL_LOOP(i, size) { to[i] = (add ? to[i] : (T)0) + 2 * from[i]; }
    }
    $helpers
    template <typename T>
    void Op<T>::backward_impl(const Variables& inputs, const Variables& outputs,
                              const vector<bool>& prop_down, const vector<bool>& accum) {
      const T* dy = outputs[0]->get_grad_pointer<T>(this->ctx_);
      const int n = inputs[0]->size();
      $body
    }""",
)


def gradient(write_only, work, index=0):
    cast = f"T* dx = inputs[{index}]->cast_grad_and_get_pointer<T>(this->ctx_, {write_only});"
    return f"if (prop_down[{index}]) {{ {cast} {work} }}"


ADD = "for (int i = 0; i < n; ++i) dx[i] += dy[i];"
ASSIGN = "for (int i = 0; i < n; ++i) dx[i] = dy[i];"
BY_FLAG = "for (int i = 0; i < n; ++i) dx[i] = (accum[0] ? dx[i] : (T)0) + dy[i];"
FIRST, SECOND = gradient("false", ADD), gradient("false", ADD, 1)

test_accumulation = table(
    BACKWARD,
    runtime_has_zeroed_it=(FINE, FIRST),
    assignment_loses_the_sum=("GL202", gradient("false", ASSIGN)),
    write_only_cancels_the_zeroing=("GL102", gradient("!accum[0]", ADD)),
    write_only_then_memset=(
        FINE,
        gradient("!accum[0]", "if (!accum[0]) memset(dx, 0, n * sizeof(T));" + ADD),
    ),
    write_only_scatter=(
        "GL103",
        gradient(
            "!accum[0]",
            """
        const int* ids = inputs[1]->get_data_pointer<int>(this->ctx_);
        for (int i = 0; i < outputs[0]->size(); ++i) {
          if (accum[0]) dx[ids[i]] += dy[i]; else dx[ids[i]] = dy[i];
        }""",
        ),
    ),
    always_write_only=("GL202", gradient("true", ASSIGN)),
    write_only_where_nothing_is_kept=(
        FINE,
        f"""
        if (accum[0]) {{ {FIRST} }} else {{ {gradient("true", ASSIGN)} }}""",
    ),
    zero_under_the_flag=(FINE, "if (prop_down[0] && !accum[0]) inputs[0]->grad()->zero();" + FIRST),
    zero_always=("GL202", "if (prop_down[0]) inputs[0]->grad()->zero();" + FIRST),
    ternary=(FINE, gradient("!accum[0]", BY_FLAG)),
    template_flag=(
        FINE,
        gradient(
            "!accum[0]",
            """
        if (accum[0]) { NBLA_CUDA_LAUNCH_KERNEL_SIMPLE((twice<T, true>), n, dx, dy); }
        else { NBLA_CUDA_LAUNCH_KERNEL_SIMPLE((twice<T, false>), n, dx, dy); }""",
        ),
    ),
    kernel_is_chosen=(
        FINE,
        gradient(
            "!accum[0]",
            """
        auto kernel = accum[0] ? twice<T, true> : twice<T, false>;
        NBLA_CUDA_LAUNCH_KERNEL_SIMPLE(kernel, n, dx, dy);""",
        ),
    ),
    cudnn_beta=(
        FINE,
        gradient(
            "!accum[0]",
            """
        auto beta = get_cudnn_scalar_arg<T>(accum[0] ? 1 : 0);
        NBLA_CUDNN_CHECK(cudnnSoftmaxBackward(h, a, m, &alpha, d, y, d, dy, &beta, d, dx));""",
        ),
    ),
    array_cast=(
        "GL102",
        f"""if (!prop_down.at(0)) return;
        auto x = inputs.at(0);
        T* dx = x->grad()->cast(get_dtype<T>(), ctx_, !accum.at(0))->template pointer<T>();
        {ADD}""",
    ),
    empty_backward=(UNCHECKED, ""),
)
test_flags_of_several_inputs = table(
    BACKWARD,
    each_by_its_own=(FINE, "if (!(prop_down[0] || prop_down[1])) return;" + FIRST + SECOND),
    opening_test_forgets_one=("GL101", "if (!prop_down[0]) return;" + FIRST + SECOND),
    opening_test_needs_both=(
        "GL101",
        "if (!(prop_down[0] && prop_down[1])) return;" + FIRST + SECOND,
    ),
    other_accum=("GL203", FIRST + gradient("!accum[0]", BY_FLAG, 1)),
    other_propagate_down=("GL203", FIRST + SECOND.replace("prop_down[1]", "prop_down[0]")),
    copied_flag=(
        FINE,
        "bool wanted = prop_down[1];" + FIRST + SECOND.replace("prop_down[1]", "wanted"),
    ),
    member_index=known_gap(
        "a member as index may mean any input", FINE, FIRST + gradient("false", ADD, "b_idx_")
    ),
    optional_input=(FINE, FIRST + f"if (inputs.size() == 2) {{ {SECOND} }}"),
    written_although_unwanted=("GL202", FIRST + SECOND.replace("if (prop_down[1])", "")),
    label_is_refused=(FINE, 'NBLA_CHECK(!prop_down[1], error_code::value, "label");' + FIRST),
    flags_must_be_equal=(
        "GL201",
        'NBLA_CHECK(prop_down[0] == prop_down[1], error_code::value, "both");' + FIRST + SECOND,
    ),
    unwanted_output_goes_to_scratch=(
        FINE,
        FIRST
        + f"""
        T* dx = prop_down[1] ? inputs[1]->cast_grad_and_get_pointer<T>(ctx_, false) : spare_;
        {ADD}""",
    ),
    one_beta_for_two_outputs=(
        SILENT,
        """
        if (!(prop_down[1] || prop_down[2])) return;
        const bool keep = accum[1] || accum[2];
        T* dg = prop_down[1] ? inputs[1]->cast_grad_and_get_pointer<T>(ctx_, !keep) : spare_;
        T* db = prop_down[2] ? inputs[2]->cast_grad_and_get_pointer<T>(ctx_, !keep) : spare_;
        for (int i = 0; i < n; ++i) {
          dg[i] = (keep ? dg[i] : 0) + 1;
          db[i] = (keep ? db[i] : 0) + 2;
        }""",
    ),
    delegation_renumbers=(
        FINE,
        FIRST + "f_->backward({inputs[1]}, outputs, {prop_down[1]}, {accum[1]});",
    ),
    delegation_of_the_other_flag=(
        "GL203",
        FIRST + "f_->backward({inputs[1]}, outputs, {prop_down[1]}, {accum[0]});",
    ),
    delegation_never_adds=(
        "GL202",
        "if (prop_down[0]) nbla::backward(f_, {inputs[0]}, outputs, {true}, {false});",
    ),
    gradient_becomes_data=(
        SILENT,
        """if (!prop_down[0]) return;
        Variable gx(inputs[0]->grad()); execute(f_, {outputs[0]}, {&gx});""",
    ),
)
