import pytest

from gradlint.index import name_table
from gradlint.index.project import Project
from gradlint.source import Language

DEFINITIONS = [
    "void target(int a) {}",
    "template <> void target<gpu, Pair<int, 2>>(int a)\n{\n}",
    "static inline float* target (float* p /* in; out (both) */, int n = size(1)) {return p;}",
    "void target(int a,  // it's (first\n  int b) {}",
    "auto target(int a) -> decltype(a) { return a; }",
    "struct S { int target() const noexcept override { return 1; } };",
    "struct target { explicit target(int a) : Base<int>(a), b{a} {} };",
    "template <class T> void Box<T, 2>::target() {}",
    "__global__ void __launch_bounds__(256) target(float* p) {}",
    "TORCH_IMPL_FUNC(target)(const Tensor& a) {}",
]


@pytest.mark.parametrize("preloaded", [False, True])
@pytest.mark.parametrize("code", DEFINITIONS)
def test_definitions_are_found_by_search_and_by_table(tree, code, preloaded):
    files = tree({"a.cu": code, "b.cc": ""})
    if preloaded:
        files.project.preload()
    assert files.homes(files.cpp.functions("target", files["b.cc"])) == ["a.cu"]


def test_mere_uses_make_no_candidate(tree):
    uses = "int size(); void f() { if (v.size()) {} n = c ? p->size() : g(1); size(2); resize(); }"
    files = tree({"uses.cc": uses, "other.cc": "void resize() {}", "own.cc": "int size() {}"})
    assert files.cpp.function_files("size") == [files["own.cc"]]


def test_results_survive_the_switch_to_a_table(tree):
    count = name_table.SEARCHES_BEFORE_TABLE + 5
    files = tree({"a.cc": "".join(f"void f{n}() {{}}\n" for n in range(count))})
    for _ in range(2):
        assert all(files.cpp.function_files(f"f{n}") == [files["a.cc"]] for n in range(count))
    assert files.cpp.function_files("absent") == []


def test_results_are_nearest_first(tree):
    names = ["ops/a/use.cc", "lib/far/inner.h", "ops/a/z.cc", "ops/b/c.cc", "aaa/c.cc"]
    code = dict.fromkeys(names, "void f() {}\n")
    code["ops/a/use.cc"] += '#include "lib/outer.h"'
    files = tree({**code, "lib/outer.h": '#include "./far/inner.h"'})
    assert files.homes(files.cpp.functions("f", files["ops/a/use.cc"])) == names


def test_includes_are_transitive_and_may_form_a_cycle(tree):
    files = tree(
        {
            "src/a.cc": "#include <lib/b.h>\n#include <math.h>",
            "include/lib/b.h": '#include "c.h"',
            "include/lib/c.h": '#include "b.h"',
            "other/c.h": "",
            "other/math.h": "",
        }
    )
    sources = ["include/lib/b.h", "include/lib/c.h", "other/c.h", "other/math.h"]
    assert [n for n in sources if files.cpp.includes(files["src/a.cc"], files[n])] == sources[:2]


def test_methods_of_every_specialisation(tree):
    files = tree(
        {
            "f.h": "template <class D> struct Functor { void operator()(int a); };",
            "f.cc": "template <> struct Functor<CPU> { void operator()(int a) {} };",
            "f.cu": "template <> void Functor<GPU>::operator()(int a) {}",
            "g.cc": "struct Other { void operator()(int a) {} };",
        }
    )
    assert files.homes(files.cpp.methods("Functor", "operator()", files["f.h"])) == ["f.cc", "f.cu"]
    assert files.homes(files.cpp.classes("ns::Functor", files["f.h"])) == ["f.h", "f.cc"]


def test_methods_are_inherited_unless_overridden(tree):
    files = tree(
        {
            "base.h": "struct Root : Leaf { void a() {} void b() {} }; struct Mid : Root {};",
            "leaf.h": "class API Leaf final : public ns::Mid { void a() {} }; using Other = Leaf;",
        }
    )

    def owners(cls, name):
        return [method.owner for method in files.cpp.methods(cls, name, files["leaf.h"])]

    assert owners("Leaf", "a") == owners("Other", "a") == ["Leaf"]
    assert owners("Leaf", "b") == ["Root"]
    assert owners("Leaf", "absent") == []


@pytest.mark.parametrize(
    ("name", "namespace", "value"),
    [
        ("conv::kWeight", ("op",), 1),
        ("op::pool::kWeight", (), 5),
        ("kWeight", ("op", "pool"), 5),
        ("kWeight", (), None),
        ("kData", (), 0),
        ("rows", (), None),
        ("rows", ("op",), 3),
        ("far::kIndex", (), 7),
        ("kPrivate", (), None),
    ],
)
def test_constants(tree, name, namespace, value):
    files = tree(
        {
            "use.cc": '#include "a.h"',
            "a.h": """
                namespace op {
                namespace conv { enum Inputs { kData, kWeight }; }
                namespace pool { enum { kWeight = 5 }; }
                const int rows = 3;
                }""",
            "far.h": "namespace far { constexpr int kIndex = 7; }",
            "private.cc": "const int kPrivate = 9;",
        }
    )
    assert files.cpp.constant(name, files["use.cc"], namespace) == value


def test_aliases_and_macros(tree):
    files = tree(
        {
            "use.cc": '#include "z.h"',
            "z.h": "typedef Box<float> Grad;\n#define CLEAR(x) x = 0\n",
            "other.h": "using Grad = int;",
            "other.cc": "using T = float;",
        }
    )
    assert files.cpp.alias("Grad", files["use.cc"]).name == "Box"
    assert files.cpp.alias("T", files["use.cc"]) is None
    assert files.homes(files.cpp.macros("CLEAR", files["use.cc"])) == ["z.h"]


@pytest.mark.parametrize("name", ["gemm", "Blas::operator()"])
def test_defaults_come_from_the_matching_prototype(tree, name):
    files = tree(
        {
            "a.h": """
                void gemm(Tensor out, Req = kWriteTo);
                void gemm(Tensor out, float beta = 1);
                struct Blas { void operator()(Tensor out, Req req = kWriteTo); };""",
            "a.cc": "void gemm(Tensor c, Req r) {} void Blas::operator()(Tensor c, Req r) {}",
        }
    )
    first, second = files.cpp.defaults(files.function("a.cc", name))
    assert (first, second.id) == (None, "kWriteTo")


def test_an_ignored_file_is_its_own_context_and_nobody_else_s(tree):
    files = tree({".gitignore": "gen.cc", "gen.cc": "void f() {}", "a.cc": ""})
    assert files.homes(files.cpp.functions("f", files["gen.cc"])) == ["gen.cc"]
    assert files.cpp.functions("f", files["a.cc"]) == []


def test_overlays_replace_files_and_add_some(tree):
    root = tree({"a.cc": "void old() {}"}).root
    project = Project(root, {root / "a.cc": b"void f() {}", root / "new/b.cc": b"void f() {}"})
    assert len(project.cpp.functions("f", project.source(root / "a.cc"))) == 2
    assert project.mentioning("old", Language.CPP) == []


def test_a_comment_does_not_hide_the_class_below_it(tree):
    code = "// A helper class\ntemplate <typename T> class Min : public Max<T> {};"
    files = tree({"a.h": code, "b.cc": ""})
    assert files.homes(files.cpp.classes("Min", files["b.cc"])) == ["a.h"]


def test_functions_of_one_namespace(tree):
    files = tree(
        {
            "use.cc": "void use() { math::fill(p); }",
            "nested.h": "namespace lib::math { inline namespace v1 { void fill() {} } }",
            "qualified.cc": "namespace inner {} void math::inner::fill() {}",
            "method.h": "namespace math { struct A { void fill() {} }; }",
            "other.h": "namespace text { void fill() { math::fill(); } }",
        }
    )
    found = files.cpp.functions_of("math", "fill", files["use.cc"])
    assert files.homes(found) == ["nested.h", "qualified.cc"]
