"""Each entry of the PyTorch vocabulary is checked against torch."""

import pytest

from gradlint.analysis.tensors.vocabulary import RESULT, vocabularies

(VOCABULARY,) = (each for each in vocabularies() if each.package == "torch")
ALIASING = {"same", "compact", "view", "reshaped", "permuted", "slice", "views", "raw"}

# How to call those that need more than their operands. `a` and `b` are positive 3x3 matrices; `f`
# is the function, or for a layer its class. A call with {n} is for names that end in 1d, 2d or 3d.
CALLS = {
    "softmax log_softmax unsqueeze unbind": "f(a, 0)",
    "cumsum cumprod logsumexp amax amin sort": "f(a, 1)",
    "clamp clip clamp_min clamp_max": "f(a, 0.5)",
    "topk chunk split repeat_interleave roll": "f(a, 2)",
    "repeat expand": "f(a, 2, 3, 3)",
    "tile broadcast_to": "f(a, (2, 3, 3))",
    "flip": "f(a, (0,))",
    "view reshape": "f(a, (9,))",
    "unflatten": "f(a, 0, (1, 3))",
    "transpose swapaxes movedim select": "f(a, 0, 1)",
    "permute": "f(a, (1, 0))",
    "narrow": "f(a, 0, 0, 2)",
    "view_as reshape_as expand_as type_as": "f(a, torch.ones(3, 3))",
    "to type": "f(a, torch.float32)",
    "T mT data": "getattr(a, name)",
    "cholesky": "torch.linalg.cholesky(a + 4 * torch.eye(3))",
    "qr svd": "getattr(torch.linalg, name)(a)",
    "bmm": "f(a[None], b[None])",
    "dot": "f(a[0], b[0])",
    "cross": "f(a, b, dim=1)",
    "linear": "f(a, b)",
    "addmm": "f(torch.ones(3, 3), a, b)",
    "baddbmm": "f(torch.ones(1, 3, 3), a[None], b[None])",
    "layer_norm": "f(a, (3,))",
    "group_norm": "f(a, 1)",
    "batch_norm": "f(a, None, None, training=True)",
    "cross_entropy": "f(a, torch.arange(3))",
    "CrossEntropyLoss": "f()(a, torch.arange(3))",
    "einsum": "f('ij,ij->i', a, b)",
    "addcmul addcdiv": "f(a, b, b + 1)",
    "scaled_dot_product_attention": "f(*(each[None, None] for each in (a, b, b + 1)))",
    "acosh arccosh": "f(a)",
    "conv conv_transpose": "f(cube(a, {n}), cube(b, {n}))",
    "avg_pool max_pool adaptive_avg_pool": "f(cube(a, {n}), 1)",
    "dropout": "f(cube(a, {n}) if {n} else a, 0.5)",
    "sparse_coo_tensor": "f([[0, 1, 2]], b[0], (3,), check_invariants=False)",
    "where": "f(mask, a, b)",
    "__where__": "a.where(mask, b)",
    "masked_fill": "f(a, mask, 0.0)",
    "__setitem__": "(c := a.clone(), c.__setitem__(mask, 0.0))[0]",
    "masked_select __getitem__": "f(a, mask)",
    "__slice__": "a[1:]",
    "gather": "f(a, 0, mask.long())",
    "index_select": "f(a, 0, torch.tensor([1]))",
    "scatter scatter_add": "f(a, 0, mask.long(), b)",
    "scatter_reduce": "f(a, 0, mask.long(), b, 'sum')",
    "index_add index_copy": "f(a, 0, torch.arange(3), b)",
    "cat concat concatenate stack": "f([a])",
    "copy": "a.clone().copy_(b)",
    "fill": "a.clone().fill_(b[0, 0])",
    "full_like": "f(a, 1.0)",
    "full": "f((3,), 1.0)",
    "zeros ones empty rand randn arange eye": "f(3)",
    "linspace": "f(0, 1, 3)",
    "randint": "f(3, (3,))",
    "new new_zeros new_ones new_empty multinomial": "f(a, 2)",
    "new_full": "f(a, (3,), 1.0)",
    "new_tensor": "f(a, [1.0])",
    "tensor": "f(a.tolist())",
    "bincount one_hot": "f(a[0].long())",
    "Linear": "f(3, 3)(a)",
    "LazyLinear LayerNorm": "f(3)(a)",
    "GroupNorm": "f(1, 3)(a)",
    "SyncBatchNorm": "f(3).eval()(a)",
    "BatchNorm InstanceNorm": "f(1, affine=True)(cube(a, {n}))",
    "Conv ConvTranspose": "f(1, 1, 1)(cube(a, {n}))",
    "AvgPool MaxPool AdaptiveAvgPool": "f(1)(cube(a, {n}))",
    "Dropout": "f()(cube(a, {n}) if {n} else a)",
    "Softmax LogSoftmax": "f(0)(a)",
    "Embedding": "f(3, 3)(mask.long())",
}
CALL_OF = {name: call for names, call in CALLS.items() for name in names.split()}
NOT_TENSORS_ON_CPU = {"cuda", "numpy", "finfo"}
OPERATIONS = [
    operation
    for operation in (*VOCABULARY.functions.values(), *VOCABULARY.layers.values())
    if operation.returns != "scalar" and operation.name not in NOT_TENSORS_ON_CPU
]
# The vocabulary may say that less is kept than torch keeps. That costs findings, and makes none.
UNDERSTATED = {
    "addcmul",
    "addcdiv",
    "einsum",
    "scatter_reduce",
    "index_add",
    "index_copy",
    "masked_select",
    "scaled_dot_product_attention",
    "cosine_similarity",
    "CosineSimilarity",
    "nan_to_num",
    "nansum",
    "nanmean",
    "sparse_coo_tensor",
}


def each(operations):
    return pytest.mark.parametrize("operation", list(operations), ids=lambda each: each.name)


def find(torch, name):
    modules = (torch.nn.functional, torch.nn, torch.Tensor, torch, torch.linalg)
    if name in ("where", "tensor", "cross") or name.endswith("_like"):
        return getattr(torch, name)
    return next((getattr(module, name) for module in modules if hasattr(module, name)), None)


def tensor_names(operation):
    """The vocabulary's names of the operands that `a` and `b` stand for."""
    if operation.name == "sparse_coo_tensor":
        return ["", "values"]
    if operation.meaning == "addmm":
        return ["mat1", "mat2"]
    others = ("equation", "condition", "mask", "dim", "index", "value", "fill_value", "bias")
    names = [name for name in operation.operands if name not in others]
    return names[:1] if operation.learned and operation.name[0].isupper() else names[:2]


class Run:
    """One call on operands that are not leaves."""

    def __init__(self, torch, operation, *, at=None, frozen="", in_place=False):
        name, self.names = operation.name, tensor_names(operation)
        self.leaves = [(torch.rand(3, 3) * 0.8 + 0.1).requires_grad_() for _ in "ab"]
        if at is not None:
            self.leaves[operation.singular.operand].data.fill_(at)
        if operation.singular and operation.singular.kind == "power" and at is not None:
            self.leaves[1].data.fill_(0.5)
        a, b = (
            leaf.detach() if each == frozen else leaf.clone()
            for leaf, each in zip(self.leaves, [*self.names, None, None], strict=False)
        )
        self.operands = dict(zip(self.names, (a, b), strict=False))
        dimensions = int(name[-2]) if name[-2:] in ("1d", "2d", "3d") else 0
        plain = "f()" if name[0].isupper() else "f"
        plain += "(a, b)" if len(self.names) > 1 else "(a)"
        call = CALL_OF.get(name[:-2] if dimensions else name, plain).format(n=dimensions)
        function = find(torch, name)
        if in_place:
            function = in_place_form(torch, operation)
        self.operands["mask"] = self.operands["condition"] = torch.eye(3) > 0
        scope = {"f": function, "a": a, "b": b, "name": name, "torch": torch}
        scope |= {
            "mask": self.operands["mask"],
            "cube": lambda t, n: t.view(1, 1, *[1] * (n - 1), 9),
        }
        result = eval(call, scope)
        self.result = self.operands[RESULT] = result[0] if isinstance(result, tuple) else result

    def raises_after_writing(self, torch, name):
        total = self.result.to_dense().sum()
        torch.autograd.graph.increment_version(self.operands[name])
        try:
            total.backward()
        except RuntimeError as error:
            return "modified by an inplace operation" in str(error)
        return False


def in_place_form(torch, operation):
    if "inplace" in operation.options:
        return lambda *arguments: find(torch, operation.name)(*arguments, inplace=True)
    return getattr(torch.Tensor, f"{operation.name}_", None)


def kept_names(keeps, operation, frozen=""):
    is_layer = operation.name[0].isupper()
    known = {*tensor_names(operation), RESULT, "mask", "condition"}
    return {
        kept.name
        for kept in keeps
        if kept.name in known and (is_layer or kept.for_gradient_of != frozen or not frozen)
    }


def observed(torch, operation, names, **how):
    return {
        name for name in names if Run(torch, operation, **how).raises_after_writing(torch, name)
    }


COPYING = [each for each in OPERATIONS if each.differentiable and each.returns not in ALIASING]


@each(COPYING)
def test_what_is_kept(operation, torch):
    claimed = kept_names(operation.keeps, operation)
    kept = observed(torch, operation, {*filter(None, tensor_names(operation)), RESULT, *claimed})
    assert claimed <= kept if operation.name in UNDERSTATED else claimed == kept


@each(
    each
    for each in COPYING
    if len(tensor_names(each)) == 2 and each.keeps and each.name != "sparse_coo_tensor"
)
def test_what_is_kept_beside_a_constant(operation, torch):
    for frozen in tensor_names(operation):
        claimed = kept_names(operation.keeps, operation, frozen)
        assert observed(torch, operation, claimed, frozen=frozen) == claimed


@each(each for each in COPYING if each.keeps_in_place or each.keeps or "inplace" in each.options)
def test_what_is_kept_in_place(operation, torch):
    if in_place_form(torch, operation) and operation.meaning != "addmm":
        claimed = kept_names(operation.keeps_in_place, operation)
        names = {*tensor_names(operation)[1:], RESULT, *claimed}
        assert observed(torch, operation, names, in_place=True) == claimed
    else:
        assert "inplace" not in operation.options


@each(OPERATIONS)
def test_what_is_returned(operation, torch):
    run = Run(torch, operation)
    source = run.operands.get(run.names[0] if run.names else "")
    shares = (
        source is not None
        and not run.result.is_sparse
        and (run.result.untyped_storage().data_ptr() == source.untyped_storage().data_ptr())
    )
    assert shares == (operation.returns in ALIASING)
    if operation.returns in ("same", "compact"):
        assert run.result is source
    assert run.result.requires_grad == operation.differentiable


@each(each for each in OPERATIONS if each.singular)
def test_where_the_derivative_is_not_finite(operation, torch):
    ordinary = 2.0 if "cosh" in operation.name else 0.5
    for at in (*operation.singular.at, ordinary):
        run = Run(torch, operation, at=at)
        run.result.sum().backward()
        assert run.leaves[operation.singular.operand].grad.isfinite().all() == (at == ordinary)


@each(each for each in VOCABULARY.functions.values() if each.returns == "scalar")
def test_scalars_are_part_of_the_api(operation, torch):
    assert find(torch, operation.name) or find(torch, f"{operation.name}_")


@pytest.mark.parametrize("name", sorted(VOCABULARY.words["other_in_place"]))
def test_other_in_place_names_are_part_of_the_api(name, torch):
    owners = (torch, torch.Tensor, torch.nn.functional, torch.nn.init)
    assert any(hasattr(owner, f"{name}_") for owner in owners)
