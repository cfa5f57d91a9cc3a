import pytest
from cpp_text import outline_of, show

from gradlint import ir
from gradlint.outline import UnreadableError


def names(text):
    return [function.qualified_name for function in outline_of(text).functions]


def reasons(text):
    return [(span.line, reason) for span, reason in outline_of(text).problems]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('extern "C" { static int f(void) { return 0; } }', ["f"]),
        ("template <class T = int> enable_if_t<(N < 2) && B<T>::v, T> f(T a) {}", ["f"]),
        ("auto f(int a) noexcept(true) -> decltype(g(a)) {}", ["f"]),
        ("__global__ void __launch_bounds__(8) f() {} BOUNDS(8) void g() LOCKED(m) {}", ["f", "g"]),
        ("void THNN_(f)(T* x) {} IMPL_FUNC(g)\n(int a) {}", ["f", "g"]),
        ("bool(isnan)(T a) {} C<T> (min)(T a) {} int (*p)(int) {0};", ["isnan", "min"]),
        ("int GET_BLOCKS(int n) {} T __and__(T a) {}", ["GET_BLOCKS", "__and__"]),
        ("struct API A final : B<C> { A() : x{1}, y(2) {} ~A() {} };", ["A::A", "A::~A"]),
        ("struct RNN { RNN() {} public: void f() const override {} };", ["RNN::RNN", "RNN::f"]),
        ("struct ALIGN(8) A { T operator()(T a) {} };", ["A::operator()"]),
        ("bool operator<(A a, A b) {} A::operator bool() {}", ["operator<", "A::operator bool"]),
        ("struct A { struct B { void f() {} } b; friend void g() {} };", ["B::f", "g"]),
        ("struct A* f() {} struct A a = {1}; int b[] = {2}; auto c = [] {};", ["f"]),
        ("namespace n { void f(); } void n::f() {}", ["f"]),
        ("BEGIN_SCOPE\nnamespace n { REGISTER(a)\nvoid f() {} }", ["f"]),
        ("#if A\nvoid f() {}\n#else\nvoid g() {}\n#endif", ["f", "g"]),
        ("#if A\nvoid f(int a)\n#else\nvoid f(long a)\n#endif\n{}", ["f"]),
        ("#if 0\nvoid f() {}\n#endif\n// void g() {} \\\nvoid h() {}", []),
        ('void f() { g("}", \'}\', R"(})"); /* } */ } void h() {}', ["f", "h"]),
    ],
)
def test_functions(text, expected):
    assert names(text) == expected
    assert reasons(text) == []


def test_a_definition_knows_its_place():
    text = """namespace a::b { namespace {
    template <typename T> struct F<GPU, T> : public Base<T>, Other { void in() {} };
    template <typename T> void F<CPU, T>::out(int n) {}
    template <> void free<cpu>() {}
    }}"""
    found = outline_of(text)
    inside, outside, free = found.functions
    (owner,) = found.classes
    assert [show(f.specialisation) for f in found.functions] == ["{GPU; T}", "{CPU; T}", "{cpu}"]
    assert (owner.methods, inside.enclosing_class) == ([inside], owner)
    assert (show(owner.bases), owner.template_parameters) == ("{Base<T>; Other}", ("T",))
    assert (outside.owner, outside.span.text, free.namespace) == ("F", "out", ("a", "b"))
    assert outside.header == "template <typename T> void F<CPU, T>::out(int n) "
    assert outside.extent.text == outside.header + "{}"


def test_members():
    text = "class A { using U = B<T>; private: const T* x_ = nullptr; int n_, m_{1}; void f(); };"
    member_type = outline_of(text).classes[0].member_type
    found = [show(member_type(name)) for name in ("U", "x_", "m_", "f")]
    assert found == ["B<T>", "const T*", "int", "None"]


def test_constants():
    text = """#define SIZE 4
    namespace n { enum In { kA, kB = kA + 2, kC, kD = f(), kE }; enum class E : int { kA = -1 };
    constexpr int kN = 1 << kB; const float kF = 1; struct S { static const int k = SIZE; }; }
    #if A
    const int kEither = 1;
    #else
    const int kEither = 2;
    #endif"""
    enumerators = {"kA": 0, "kB": 2, "kC": 3}
    assert outline_of(text).constants == {
        **{scope + name: n for name, n in enumerators.items() for scope in ("n::", "n::In::")},
        "SIZE": 4,
        "n::E::kA": -1,
        "n::kN": 4,
        "n::S::k": 4,
    }


def test_an_enum_with_no_name_is_in_its_scope():
    assert outline_of("enum { kA }; enum class { kB };").constants == {"kA": 0, "kB": 0}


def test_includes_aliases_and_prototypes():
    found = outline_of(
        '#include "a/b.h"\n# include <c>\n// #include "d"\n'
        "using A = B<int>; typedef const C* D; using namespace n;\n"
        "void plain(int a); void f(int a, bool zero = true);"
    )
    assert found.includes == ["a/b.h", "c"]
    assert {name: show(type) for name, type in found.aliases.items()} == {
        "A": "B<int>",
        "D": "const C*",
    }
    (prototype,) = found.prototypes
    assert show(prototype.lower().parameters) == "{Parameter(a int); Parameter(zero bool True)}"


def test_registrations():
    text = """REGISTER_OP(a)
    .describe(R"code(a; })code" FILE_LINE)
    #if USE_X
    .set<F>("x", [](int) { return 1; })
    #endif
    .outputs(2);
    NO_SEMICOLON(b)
    MODULE(c, m) { m.def("f", &f); }
    static auto registry = Operators().op("g", &g);"""
    chain, _, module, _ = statements = outline_of(text).statements
    assert [s.head for s in statements] == ["REGISTER_OP", "NO_SEMICOLON", "MODULE", "static"]
    assert show(chain.lower()) == (
        "{REGISTER_OP(a).describe(Unknown()).set<F>('x', "
        "Lambda(Function(<lambda> {Parameter(int)} {Return(1)}))).outputs(2)}"
    )
    assert show(module.lower()) == "{MODULE(c, m, trailing{m.def('f', Unary(address f))})}"


@pytest.mark.parametrize("damage", ["if (a) {", "}", "f((;", "g());", '"open', "'", "@ ` \\"])
def test_an_outline_survives_a_broken_body(damage):
    text = f"namespace n {{\nvoid f() {{\n  {damage}\n  x = 1;\n}}\nvoid g() {{\n  h();\n}}\n}}\n"
    broken, sound = outline_of(text).functions
    assert (broken.name, sound.name, sound.namespace) == ("f", "g", ("n",))
    assert show(sound.lower().body) == "{h()}"


def test_a_truncated_function_is_listed_and_says_why_it_is_unreadable():
    first, last = outline_of("void f() {}\nvoid g() {\n  if (a) {\n    h();").functions
    assert isinstance(first.lower(), ir.Function)
    with pytest.raises(UnreadableError, match="braces do not balance"):
        last.lower()


def test_a_missing_semicolon_is_named():
    text = "int n = 1\nvoid f() {}\nvoid g() {}"
    assert (names(text), reasons(text)) == (["g"], [(1, "a declaration has no semicolon")])


def test_a_merge_conflict_is_named_and_both_sides_are_read():
    text = "\n<<<<<<< a\nvoid f() {}\n||||||| b\nvoid g() {}\n=======\nvoid h() {}\n>>>>>>> c\n"
    assert (names(text), reasons(text)) == (["f", "h"], [(2, "unresolved merge conflict")])


@pytest.mark.parametrize("text", ["void f_{{kind}}() {}", "${declarations}\nvoid f() {}"])
def test_a_placeholder_alone_shows_a_template(text):
    assert len(names(text)) == 1
    assert ["template" in reason for _, reason in reasons(text)] == [True]


def test_a_template_is_named_and_costs_only_its_placeholders():
    text = "{% set a = 1 %}\nvoid f_{{ a }}(int n) { g(); }\nvoid h({{ b }}) {}"
    named, unreadable = outline_of(text).functions
    assert (named.name, show(named.lower().body)) == ("f_{{ a }}", "{g()}")
    assert "Jinja template" in reasons(text)[0][1]
    with pytest.raises(UnreadableError, match="placeholder"):
        unreadable.lower()


@pytest.mark.parametrize(
    ("opener", "closer"), [("namespace n {\n", "}\n"), ("#if A\n", "#endif\n")]
)
def test_deep_scopes_name_the_limit(opener, closer):
    text = opener * 500 + "void f() {}\n" + closer * 500 + "void g() {}"
    assert names(text) == ["g"]
    assert reasons(text) == [(65, "nested deeper than the limit of 64 levels")]


def test_header_holds_no_comment():
    (function,) = outline_of("void f(int a,  // see g()\n int /* b */) {}").functions
    assert function.header.split() == ["void", "f(int", "a,", "int", ")"]
