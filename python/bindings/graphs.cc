// Patterns and passes over graphs of operators: taut.pattern and taut.graph.
#include <nanobind/stl/variant.h>
#include <taut/graph.h>

#include "python/bindings/bindings.h"
#include "python/bindings/callbacks.h"

namespace taut::python {
namespace {

using pattern::Match;
using pattern::Pattern;

void bind_patterns(nb::module_& m) {
  nb::class_<Pattern>(m, "Pattern", "Describes a tensor by how it was made. `a | b` is either; the first if both fit.")
      .def("has_dtype", &Pattern::has_dtype, "dtype"_a, "This pattern, of this type.")
      .def("has_shape", located(&Pattern::has_shape), "shape"_a,
           nb::sig("def has_shape(self, shape: collections.abc.Sequence[taut._core.Expr | int | None]) -> Pattern"),
           "This pattern, of this shape. An extent may be `any_size`.")
      .def("has_type", located(&Pattern::has_type), "shape"_a, "dtype"_a,
           nb::sig("def has_type(self, shape: collections.abc.Sequence[taut._core.Expr | int | None], dtype: object) "
                   "-> Pattern"),
           "This pattern, of this shape and type.")
      .def("has_attr", &Pattern::has_attr, "name"_a, "value"_a, "This pattern, from an operator with this attribute.")
      .def("satisfies", located(&Pattern::satisfies), "predicate"_a, "This pattern, where `predicate(tensor)` holds.")
      .def("optional", located(&Pattern::optional), "name"_a, "others"_a = nb::tuple(),
           "This pattern, with or without an operator after it whose further inputs are `others`.")
      .def("__or__", static_cast<Pattern (*)(const Pattern&, const Pattern&)>(pattern::operator|), nb::is_operator());
  m.def("wildcard", pattern::wildcard, "Any tensor.");
  m.def("constant", pattern::constant, "A tensor from `taut.constant`, or a number that was given to an operator.");
  m.def(
      "is_op",
      [](const std::string& name, const std::optional<std::vector<Pattern>>& inputs) {
        return inputs ? pattern::is_op(name, *inputs, here()) : pattern::is_op(name);
      },
      "name"_a, "inputs"_a = nb::none(), "A result of this operator, with these inputs or by default with any.");

  nb::class_<Match> match(m, "Match", "The tensors that the parts of a pattern stand for: `match[part]`.");
  match.def("root", &Match::root, "The tensor that the whole pattern matched.")
      .def("inputs", &Match::inputs, "What the matched operators take from outside the match, in the pattern's order.")
      .def(
          "__getitem__",
          [](const Match& self, const Pattern& part) {
            return self[part].defined() ? std::optional(self[part]) : std::nullopt;
          },
          "None for a part of an alternative that was not taken.")
      .def("__repr__", [](const Match& self) { return "<taut.pattern.Match at " + describe(self.root()) + ">"; });
  match.attr("__iter__") = nb::none();
  m.def("match", located(pattern::match), "pattern"_a, "tensor"_a, "The Match at this tensor, or None.");
}

using Replace = std::function<std::optional<Tensor>(const Match&)>;

std::vector<Tensor> rewrite_by(const std::vector<Tensor>& outputs,
                               const std::vector<std::pair<Pattern, Replace>>& given) {
  std::vector<graph::Rule> rules;
  for (const auto& rule : given) {
    if (!rule.second) throw Error("a rule has no function");
    rules.push_back({rule.first, [&rule](const Match& match) { return rule.second(match).value_or(Tensor()); }});
  }
  return graph::rewrite(outputs, rules, here());
}

std::vector<Tensor> partition_by(const std::vector<Tensor>& outputs, const Pattern& pattern, const std::string& name,
                                 const std::function<bool(const Match&)>& check,
                                 const std::function<nb::callable(const Match&)>& offload) {
  graph::PartitionOptions options{.check = check};
  if (offload) options.offload = [&](const Match& match) { return NumpyFunction{shared_reference(offload(match))}; };
  return graph::partition(outputs, pattern, name, options, here());
}

void bind_passes(nb::module_& m) {
  m.def("tensors", graph::tensors, "outputs"_a, "The graph's tensors, each after its inputs.");
  m.def("to_string", graph::to_string, "outputs"_a, "One operator a line, with types and shapes.");
  m.def("find_all", located(graph::find_all), "outputs"_a, "pattern"_a, "Every match, producers first.");
  m.def("rewrite", rewrite_by, "outputs"_a, "rules"_a,
        "Applies the first Rule that fits until none does. Gives new outputs.");
  m.def("partition", partition_by, "outputs"_a, "pattern"_a, "name"_a, nb::kw_only(), "check"_a = nb::none(),
        "offload"_a = nb::none(),
        "Makes each match that passes `check(match)` one operator called `name`.\n\n"
        "`offload(match)` gives a function for `taut.extern_stage`, which then computes the group.");
  nb::class_<graph::ValueRange>(m, "ValueRange", "Bounds on a tensor's elements, both included.")
      .def_ro("min", &graph::ValueRange::min, "A constant, or an expression of sizes.")
      .def_ro("max", &graph::ValueRange::max, "A constant, or an expression of sizes.")
      .def("__repr__", repr_of_fields);
  m.def("value_range", located(graph::value_range), "tensor"_a, "What can be proved of integers or booleans.");
  m.def("simplify_indices", graph::simplify_indices, "outputs"_a, "Removes the operators that ranges make needless.");
  m.def("narrow_indices", located(graph::narrow_indices), "outputs"_a, "Makes every index tensor i32.");
  keywords<graph::OptimizeOptions>(Option{"cpu", &graph::OptimizeOptions::cpu},
                                   Option{"winograd", &graph::OptimizeOptions::winograd},
                                   Option{"device", &graph::OptimizeOptions::device})
      .def(m, "optimize", graph::optimize, "outputs"_a,
           "The rewrites and layouts that make a model fast. They may change how floats round.");
}

}  // namespace

void bind_graphs(nb::module_& m) {
  nb::module_ patterns = m.def_submodule("_pattern"), passes = m.def_submodule("_graph");
  bind_patterns(patterns);
  bind_passes(passes);
}

}  // namespace taut::python
