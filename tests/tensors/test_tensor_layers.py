"""Layers are found however a constructor builds them."""

import pytest
from tensor_snippets import check, codes, module

RESIDUAL = "return self.body(x) + x"
REPEATED = """
steps = []
for i in range(depth):
    steps.append(nn.ReLU(inplace=True))
    steps.append(nn.Linear(3, 3))
if not start_with_relu:
    steps = steps[1:]
{}
self.body = nn.Sequential(*steps)
"""


@pytest.mark.parametrize(
    ("parameters", "init"),
    [
        (
            "",
            "self.body = nn.Sequential(nn.Sequential(nn.Identity(), nn.ELU(1.0, True)), self.lin)",
        ),
        ("act=nn.ReLU", "self.body = act(inplace=True)"),
        ("act", "self.body = act(inplace=True)"),
        ("act=None", "self.body = (act or nn.SiLU)(inplace=True)"),
        ("inplace=True", "self.body = nn.ReLU(inplace=inplace)"),
        ("", "from functools import partial\nself.body = partial(nn.ReLU, inplace=True)()"),
        ("", "self.body = lambda t: F.relu(t, inplace=True)"),
        ("", "options = dict(inplace=True)\nself.body = nn.ReLU(**options)"),
        ("", "self.body = nn.Sequential()\nself.body.add_module('act', nn.ReLU(True))"),
        (
            "",
            "self.body = nn.Sequential(dict([('a', nn.ReLU(True))]))",
        ),
        (
            "norm",
            "s = [self.bn] if norm else []\ns += [nn.ReLU(True)]\nself.body = nn.Sequential(*s)",
        ),
        ("depth, start_with_relu", REPEATED.format("")),
    ],
)
def test_branch_that_opens_in_place(parameters, init):
    assert codes(module(RESIDUAL, init, parameters)) == ["GL301"]


@pytest.mark.parametrize(
    ("parameters", "init"),
    [
        ("", "self.body = nn.Sequential(self.bn, nn.ReLU(inplace=True))"),
        ("inplace=False", "self.body = nn.ReLU(inplace=inplace)"),
        ("norm_act", "self.body = norm_act(3, inplace=True)"),
        ("inplace", "self.body = nn.ReLU(inplace=inplace)"),
        ("", "self.body = nn.ReLU(True)\nself.body.inplace = False"),
        ("first", "self.body = nn.Sequential(self.bn if first else nn.Identity(), nn.ReLU(first))"),
        ("depth, start_with_relu", REPEATED.format("else:\n    steps[0] = nn.ReLU()")),
        (
            "",
            "steps = [nn.ReLU(True)]\nsteps.insert(0, self.bn)\nself.body = nn.Sequential(*steps)",
        ),
    ],
)
def test_branch_that_opens_with_a_copy(parameters, init):
    assert codes(module(RESIDUAL, init, parameters)) == []


@pytest.mark.parametrize(("test", "expected"), [("i < depth - 1", []), ("i > 0", ["GL303"])])
def test_last_pass_of_a_loop_decides_how_a_chain_ends(test, expected):
    init = f"""
        steps = []
        for i in range(depth):
            steps.append(nn.Linear(3, 3))
            if {test}:
                steps.append(nn.ReLU())
        self.body = nn.Sequential(*steps)
    """
    assert codes(module("y = self.body(x)\ny += x\nreturn y", init, "depth")) == expected


def test_parallel_branches_from_a_list():
    init = "self.paths = nn.ModuleList(nn.Sequential(nn.SiLU(True), self.lin) for _ in range(n))"
    assert codes(module("return torch.cat([path(x) for path in self.paths])", init, "n")) == [
        "GL303"
    ]


def test_subclass_of_sequential():
    unit = """
class Unit(nn.Sequential):
    def __init__(self):
        super().__init__(nn.Linear(3, 3))
        self.act = nn.ReLU()
"""
    net = module("y = self.unit(x)\ny += x\nreturn y", "self.unit = Unit()")
    assert codes(unit + net) == ["GL303"]


def test_chain_answers_for_its_own_layers():
    head = """
class Head(nn.Sequential):
    def __init__(self, inplace=True):
        options = {} if inplace is None else {"inplace": inplace}
        super().__init__(nn.Linear(3, 3), nn.ReLU(**options), nn.Dropout(0.1, **options))
"""
    (finding,) = check(head + module("return self.head(x)", "self.head = Head()"))
    assert (finding.rule, finding.function) == ("GL303", "Head.__init__")
    assert "nn.Dropout" in finding.message


def test_layer_from_a_dict():
    init = "self.acts = nn.ModuleDict({'a': nn.ReLU(), 'b': nn.GELU()})"
    assert codes(module("y = self.acts['a'](x)\ny += 1\nreturn y", init)) == ["GL303"]
    assert codes(module("y = self.acts['b'](x)\ny += 1\nreturn y", init)) == []


def test_subclass_that_changes_a_layer_of_an_inherited_forward():
    child = """
class Child(Net):
    def __init__(self):
        super().__init__()
        self.body = nn.ReLU(inplace=True)
"""
    (finding,) = check(module(RESIDUAL, "self.body = nn.ReLU()") + child)
    assert (finding.rule, finding.function) == ("GL301", "Net.forward")


def test_wrapper_is_blamed_for_the_layer_that_it_is_given():
    wrapper = module(RESIDUAL, "self.body = body", "body", name="Skip")
    net = module("return self.skip(x)", "self.skip = Skip(nn.ReLU(inplace=True))")
    assert [finding.function for finding in check(wrapper + net)] == ["Skip.forward"]


def test_fault_of_a_submodule_is_reported_once():
    block = module(RESIDUAL, "self.body = nn.ReLU(True)", name="Block")
    net = module("return self.b(self.lin(self.a(x)))", "self.a, self.b = Block(), Block()")
    assert [finding.function for finding in check(block + net)] == ["Block.forward"]
