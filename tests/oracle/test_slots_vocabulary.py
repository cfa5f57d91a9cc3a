"""The slot and converter vocabularies agree with torch."""

import inspect

from gradlint.frameworks import read_tables

CONVERTERS = read_tables("converters")["pytorch"]
SLOTS = read_tables("slots")["pytorch"]


def test_inplace_positions(torch):
    for name, position in CONVERTERS["positions"].items():
        builder = getattr(torch.nn, name, None) or getattr(torch.nn.functional, name)
        assert list(inspect.signature(builder).parameters).index("inplace") == position, name


def test_inplace_functions_write_their_first_argument(torch):
    for name in CONVERTERS["functions"]:
        first = next(iter(getattr(torch.ops.aten, name)._schemas.values())).arguments[0]
        assert first.alias_info.is_write, name


def test_calls_that_give_one_tensor(torch):
    casts = {"double", "float", "half"}  # methods with no operator of their own
    for name in {*SLOTS["calls"]["tensor"], *SLOTS["calls"]["allocate"]} - casts:
        for schema in getattr(torch.ops.aten, name)._schemas.values():
            assert len(schema.returns) <= 1, schema


def test_context_methods_exist(torch):
    for name in SLOTS["context"]["save"] + SLOTS["context"]["harmless"]:
        assert hasattr(torch.autograd.function.FunctionCtx, name), name
