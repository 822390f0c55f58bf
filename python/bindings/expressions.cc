// Scalar expressions and reductions.
#include "python/bindings/bindings.h"
#include "te/expr/node.h"

namespace taut::python {
namespace {

using Unary = Expr (*)(const Operand&);
using Binary = Expr (*)(const Operand&, const Operand&);

// An integer that has met no typed operand becomes a float beside one.
bool are_integers(const Operand& a, const Operand& b) { return !is_float(a.expr.dtype()) && !is_float(b.expr.dtype()); }

Expr true_divide(const Operand& a, const Operand& b) {
  if (!are_integers(a, b)) return a / b;
  throw Error(a.where, "/ is given integers", "", "write // to round down, or cast to a float type first");
}

Expr floor_divide(const Operand& a, const Operand& b) { return are_integers(a, b) ? a / b : floor(a / b); }

// A comparison of constants has a value, so that `t.shape() == (2, 3)` works.
bool truth_of(const Expr& e) {
  if (detail::is_true(e) || detail::is_false(e)) return detail::is_true(e);
  throw Error(here(), "the expression " + printed(e) + " has no truth value until a kernel runs", "",
              "write &, | and ~ for and, or and not; taut.select for if; taut.min and taut.max; "
              "and (a < b) & (b < c) for a < b < c");
}

int64_t value_of(const Expr& e) {
  if (const std::optional<int64_t> value = e.as_int()) return *value;
  throw Error(here(), "the expression " + printed(e) + " is not an integer constant", "",
              "keep it as an Expr; to loop over it, use taut.compute or taut.reduce_axis");
}

void bind_expr(nb::module_& m) {
  nb::class_<ExprObject> expr(m, "Expr",
                              "An immutable scalar expression. `==` builds an Expr; compare two with `same_as`.\n\n"
                              "On booleans, `&`, `|` and `~` are the lazy logical operators. `//` rounds down.");
  expr.def(
          "__init__", [](ExprObject* self, const Operand& number) { new (self) ExprObject{number.expr}; }, "number"_a,
          "A number, which takes the type of the first typed operand that it meets.")
      .def(
          "dtype", [](const Expr& self) { return self.dtype(); }, "The type of its value.")
      .def(
          "as_int", [](const Expr& self) { return self.as_int(); }, "The value of an integer constant, or else None.")
      .def(
          "same_as", [](const Expr& self, const Expr& other) { return self.same_as(other); }, "other"_a,
          "Whether both are built alike.")
      .def("__hash__", [](const Expr& self) { return self.hash(); })
      .def("__repr__", printed<Expr>)
      .def("__bool__", truth_of)
      .def("__int__", value_of)
      .def("__index__", value_of)
      .def("__pos__", [](const Expr& self) { return self; })
      .def("__neg__", static_cast<Unary>(operator-))
      .def("__invert__", static_cast<Unary>(operator~))
      .def("__abs__", static_cast<Unary>(abs));
  expr.attr("__array_ufunc__") = nb::none();  // So that NumPy's scalars leave `scalar * expr` to us.

  for (const auto& [name, function] : std::initializer_list<std::pair<std::string, Binary>>{
           {"add", operator+}, {"sub", operator-}, {"mul", operator*}, {"truediv", true_divide},
           {"floordiv", floor_divide}, {"mod", operator%}, {"pow", pow}, {"and", operator&}, {"or", operator|},
           {"xor", operator^}, {"lshift", operator<<}, {"rshift", operator>>}}) {
    const auto reflected = [function](const Operand& b, const Operand& a) { return function(a, b); };
    expr.def(("__" + name + "__").c_str(), function, nb::is_operator());
    expr.def(("__r" + name + "__").c_str(), reflected, nb::is_operator());
  }
  for (const auto& [name, function] : std::initializer_list<std::pair<const char*, Binary>>{
           {"__eq__", operator==}, {"__ne__", operator!=}, {"__lt__", operator<}, {"__le__", operator<=},
           {"__gt__", operator>}, {"__ge__", operator>=}}) {
    expr.def(name, function, nb::is_operator());
  }

  nb::class_<AxisObject, ExprObject>(m, "Axis", "A loop: an axis of a tensor, or what a split or a fuse made of some.")
      .def("name", [](const Axis& self) { return self.name(); }, "As loops and errors print it.");
}

void bind_functions(nb::module_& m) {
  for (const auto& [name, function, doc] : std::initializer_list<Named<Unary>>{
           {"abs", abs, "The absolute value."},
           {"popcount", popcount, "The number of bits that are set in an integer, in its type."},
           {"exp", exp, "e to the power of a float."},
           {"log", log, "The natural logarithm of a float."},
           {"tanh", tanh, "The hyperbolic tangent of a float."},
           {"erf", erf, "The error function of a float."},
           {"sigmoid", sigmoid, "1 / (1 + exp(-x))."},
           {"sqrt", sqrt, "The square root of a float."},
           {"sin", sin, "The sine of a float, in radians."},
           {"cos", cos, "The cosine of a float, in radians."},
           {"floor", floor, "A float, rounded down."},
           {"ceil", ceil, "A float, rounded up."},
           {"round", round, "A float, rounded to the nearest whole one. Ties go to even."}}) {
    m.def(name, function, "x"_a, doc);
  }
  for (const auto& [name, function, doc] : std::initializer_list<Named<Binary>>{
           {"min", min, "The lesser of two values. It passes NaN on."},
           {"max", max, "The greater of two values. It passes NaN on."},
           {"widening_add", widening_add, "a + b, in the narrowest integer type that holds every result."},
           {"widening_sub", widening_sub, "a - b, in the narrowest integer type that holds every result."},
           {"widening_mul", widening_mul, "a * b, in the narrowest integer type that holds every result."},
           {"relaxed_mul", relaxed_mul, "The f32 product of two halves. Sums of these may use faster instructions."},
           {"saturating_add", saturating_add, "a + b, or the nearest value of the type where that would wrap."},
           {"saturating_sub", saturating_sub, "a - b, or the nearest value of the type where that would wrap."}}) {
    m.def(name, function, "a"_a, "b"_a, doc);
  }
  m.def("pow", static_cast<Binary>(pow), "base"_a, "exponent"_a, "A float to a power.");
  m.def("select", static_cast<Expr (*)(const Operand&, const Operand&, const Operand&)>(select), "condition"_a,
        "if_true"_a, "if_false"_a, "One of two values. The side that is not taken reads nothing.");
  m.def("clamp", static_cast<Expr (*)(const Operand&, const Operand&, const Operand&)>(clamp), "value"_a, "low"_a,
        "high"_a, "min(max(value, low), high).");
  m.def("cast", cast, "dtype"_a, "value"_a, "Integers wrap. A float becomes an integer by truncating and saturating.");
  m.def("saturating_cast", saturating_cast, "dtype"_a, "value"_a, "The nearest value of an integer type.");
  m.def("bitcast", bitcast, "dtype"_a, "value"_a, "The same bits as another type of the same width.");
  m.def("lowest", lowest, "dtype"_a, "The least value of a type: minus infinity, for a float.");
  m.def("highest", highest, "dtype"_a, "The greatest value of a type: infinity, for a float.");
  m.def("size_var", size_var, "name"_a = "", "A size that is known at call time, from the extent of some argument.");
  m.def("require", require, "condition"_a, "value"_a, "message"_a, "details"_a = nb::tuple(),
        "`value` where `condition` holds. Elsewhere the kernel raises `message`, with a detail for each {}.");
  m.def("call_extern", located(call_extern), "result"_a, "function"_a, "arguments"_a,
        "Calls a C function of this process by name, once for each element. Load its library with RTLD_GLOBAL.");

  m.def("is_float", is_float, "dtype"_a, "Whether it is a float type.");
  m.def("is_integer", is_integer, "dtype"_a, "Whether it is an integer type. A boolean is not.");
  m.def("is_unsigned", is_unsigned, "dtype"_a, "Whether it is an unsigned integer type.");
  m.def("byte_size", byte_size, "dtype"_a, "The bytes that one element takes in memory.");
}

void bind_reductions(nb::module_& m) {
  m.def("reduce_axis", static_cast<Axis (*)(const Operand&, const Name&)>(reduce_axis), "extent"_a, "name"_a = "",
        "An axis to reduce over, from 0 up to but without `extent`.");
  m.def("reduce_axis", static_cast<Axis (*)(const Operand&, const Operand&, const Name&)>(reduce_axis), "begin"_a,
        "end"_a, "name"_a = "", "The same from `begin`. The range may depend on data.");

  nb::enum_<Algebra>(m, "Algebra", "What a schedule may do to the order in which a reducer meets its values.")
      .value("sequential", Algebra::sequential, "Nothing: they come one by one, in the order of the axes.")
      .value("associative", Algebra::associative, "Combine runs of neighbours first.")
      .value("commutative", Algebra::commutative, "Associative, and any order will do.");
  nb::class_<Reducer>(m, "Reducer", "How to fold values into a state, which starts as the identity.")
      .def(nb::init<const Expr&, std::function<Expr(Expr, Expr)>, Algebra>(), "identity"_a, "combine"_a,
           "algebra"_a = Algebra::sequential, "`combine(state, value)` gives the next state.")
      .def_static("of_tuples", Reducer::of_tuples, "identity"_a, "combine"_a, "algebra"_a = Algebra::sequential,
                  "finish"_a = nb::none(), "A reducer of lists of values. `finish(state)` gives the results.");

  const auto options = keywords<ReduceOptions>(Option{"where", &ReduceOptions::where},
                                               Option{"accumulator", &ReduceOptions::accumulator},
                                               Option{"result", &ReduceOptions::result});
  options.def(m, "sum", sum, "value"_a, "axes"_a, "The sum over the axes of the values at which `where` holds.");
  options.def(m, "reduce_max", reduce_max, "value"_a, "axes"_a, "The greatest value over the axes.");
  options.def(m, "reduce_min", reduce_min, "value"_a, "axes"_a, "The least value over the axes.");
  options.def(m, "reduce", reduce, "reducer"_a, "value"_a, "axes"_a, "Folds the values over the axes with a reducer.");
  options.def(m, "reduce_tuple", reduce_tuple, "reducer"_a, "values"_a, "axes"_a,
              "Reduces several values at once. Its results share one stage.");
}

}  // namespace

void bind_expressions(nb::module_& m) {
  bind_expr(m);
  bind_functions(m);
  bind_reductions(m);
}

}  // namespace taut::python
