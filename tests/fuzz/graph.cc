// Random graphs. Their values are the same under every legal schedule, to the last bit: float sums take only
// small integers, and nothing tells -0 from +0.
#include <numeric>
#include <regex>

#include "te/tensor/definition.h"
#include "tests/fuzz/body.h"
#include "tests/fuzz/reductions.h"
#include "tests/support/arrays.h"
#include "tests/support/dependencies.h"

namespace taut::fuzz {
namespace {

constexpr int max_elements = 600;

std::vector<Code> codes_of(const std::vector<Extent>& shape) {
  std::vector<Code> codes(shape.size());
  std::ranges::transform(shape, codes.begin(), &Extent::code);
  return codes;
}

int elements_of(const std::vector<Extent>& shape) {
  return std::accumulate(shape.begin(), shape.end(), 1, [](int count, const Extent& e) { return count * e.value; });
}

DType any_type(Choices& choose) {
  using enum DType;
  return choose.among({i32, f32, f32, f32, i32, i64, u8, f16, i8, i16, u16, u32, u64, bf16, f64, boolean});
}

// The first result of each stage that a tensor depends on.
std::vector<Tensor> stages_needed_by(const Tensor& tensor) {
  std::vector<Tensor> stages;
  for (const auto& definition : test::dependencies_of({tensor}).definitions) stages.emplace_back(definition, 0);
  return stages;
}

// Directives name the tensors that a lambda defines, so its script only assigns to variables that stand before it.
std::string with_declarations_outside(const std::string& script,
                                      const std::function<std::string(const std::string&)>& wrap) {
  static const std::regex declaration("  Tensor (t\\d+)( = |;\n)");
  std::string outside;
  for (std::sregex_iterator found(script.begin(), script.end(), declaration), end; found != end; ++found) {
    outside += "  Tensor " + found->str(1) + ";\n";
  }
  return outside + wrap(std::regex_replace(script, declaration, "  $1$2"));
}

// Adds one stage at a time. Most read the stage before them, so that graphs are deep and not wide.
class GraphBuilder {
 public:
  explicit GraphBuilder(RandomProgram& program) : program_(program) {}

  void add_stage(Choices& choose) {
    if (sources_.empty() || (rounds_.empty() && choose.chance(12))) add_input(choose);
    const Source source = sources_[sources_.size() - 1 - (choose.chance(15) ? choose.below(sources_.size()) : 0)];
    const int kind = choose.below(100);
    if (kind >= 58 && kind < 65 && rounds_.size() < 2) return add_recurrence(choose, source);
    if (kind < 65 || source.shape.empty()) return add_compute(choose, source);
    if (kind < 73) return add_scan(choose, source);
    if (kind < 88) return add_reshape(choose, source);
    if (kind < 92) return add_argmax(choose, source);
    if (kind < 96) return add_scatter(choose, source);
    if (kind < 98) {
      return add(test::reversed_in_windows(source.tensor, next_name()), source.shape,
                 fmt::format("reversed_in_windows({}, \"{}\")", source.name, next_name()));
    }
    add_extern(source);
  }

  // The outputs are the stages that nothing reads.
  void finish() {
    std::vector<Tensor> read;
    for (const Tensor& stage : program_.stages) std::ranges::copy(stage->formula.sources(), std::back_inserter(read));
    for (const Source& source : sources_) {
      const Tensor& tensor = source.tensor;
      const auto same_stage = [&](const Tensor& other) { return other.shared() == tensor.shared(); };
      if (std::ranges::any_of(program_.stages, same_stage) && std::ranges::none_of(read, same_stage)) {
        program_.outputs.push_back(tensor);
      }
    }
  }

 private:
  std::string next_name() const { return program_.next_name(); }

  void add(const Tensor& tensor, const std::vector<Extent>& shape, const std::string& definition) {
    sources_.push_back({tensor, program_.declare(tensor, definition), shape});
    if (tensor->formula.is_input() || tensor.result() != 0) return;
    const std::vector<Tensor> parts = stages_of(tensor);
    for (size_t k = 0; k + 1 < parts.size(); ++k) {
      if (!parts[k]->is_hoisted) continue;
      program_.declare(parts[k], fmt::format("stages_of({})[{}]", sources_.back().name, k));
      program_.stages.push_back(parts[k]);
    }
    program_.stages.push_back(tensor);
  }

  static int any_count(Choices& choose) {
    return choose.chance(1) ? 0 : choose.among({4, 1, 2, 3, 5, 6, 6, 7, 8, 8, 9, 10, 12, 13, 16, 21, 35});
  }

  Extent new_size(int value) {
    const std::string name = fmt::format("n{}", program_.given.sizes.size());
    program_.script += fmt::format("  Expr {0} = size_var(\"{0}\");\n", name);
    return {{program_.given.sizes.emplace_back(size_var(name), value).first, name}, value};
  }

  void add_input(Choices& choose) {
    const bool symbolic = choose.chance(20);
    std::vector<Extent> shape;
    for (int rank = choose.chance(2) ? 0 : choose.among({1, 1, 2, 2, 2, 2, 3, 3, 4}); rank > 0; --rank) {
      const int count = std::min(any_count(choose), max_elements / 2 / std::max(elements_of(shape), 1));
      shape.push_back(symbolic && !choose.chance(35) ? new_size(count) : count);
    }
    const DType type = any_type(choose);
    const std::string name = next_name();
    const std::string extents = listed(codes_of(shape));
    if (!symbolic && choose.chance(15)) {
      const Array values = test::random_array(type, Array(exprs_of(codes_of(shape)), type).shape(), 1);
      return add(constant(values, name), shape,
                 fmt::format("constant(random_array({}, {{{}}}, 1), \"{}\")", spelled(type), extents, name));
    }
    add(program_.inputs.emplace_back(placeholder(exprs_of(codes_of(shape)), type, name)), shape,
        fmt::format("placeholder({{{}}}, {}, \"{}\")", extents, spelled(type), name));
  }

  static std::vector<Access> any_accesses(Choices& choose, const Source& source) {
    const bool may_reduce = choose.chance(45);
    std::vector<Access::Kind> kinds(Access::pointwise_kinds.begin(), Access::pointwise_kinds.end());
    if (may_reduce) std::ranges::copy(Access::reducing_kinds, std::back_inserter(kinds));

    std::vector<Access> accesses;
    int elements = elements_of(source.shape);
    for (const Extent& along : source.shape) {
      Access access{choose.chance(60) ? choose.among(kinds) : Access::Kind::same, along, choose.among({2, 2, 1, 3})};
      if (may_reduce && choose.chance(20)) access.kind = Access::Kind::reduced;
      const int grown = elements / std::max(along.value, 1) * access.extent().value;
      if (grown == 0 || grown > max_elements) access.kind = Access::Kind::same;
      if (access.kind != Access::Kind::same) elements = grown;
      accesses.push_back(access);
    }
    return accesses;
  }

  // Mixes a few reads of the source, perhaps with a value from anywhere, and reduces that if some access does.
  static Results any_results(Choices& choose, Body& body, const Source& source, std::vector<Access>& accesses) {
    for (Access& access : accesses) {
      if (access.reduces()) body.add_reduce_axis(access);
    }
    const bool reduces = !body.reduce_axes().empty();
    const DType type = choose.chance(25) ? any_type(choose) : source.tensor.dtype();
    std::optional<Code> where;
    const auto read = [&] {
      std::optional<Code> inside;
      const Code value = cast(type, body.read_along(source, accesses, inside));
      if (reduces && !where && choose.chance(50)) std::swap(where, inside);
      return inside ? select(*inside, value, cast(type, 1)) : value;
    };

    Code value = read();
    for (int taps = choose.among({0, 0, 0, 1, 1, 2}); taps > 0; --taps) value = body.mix(value, read());
    if (choose.chance(45)) value = body.mix(value, body.any_value(type));
    if (reduces && !where && choose.chance(15)) where = body.any_condition();
    if (reduces) return any_reduction(choose, value, body.reduce_axes(), where);
    if (!choose.chance(5)) return value;
    const std::vector<Code> pair{body.any_value(any_type(choose)), value};
    return {exprs_of(pair), "Tuple{" + listed(pair) + "}"};
  }

  // Each axis of the source becomes an axis of the stage or is reduced. Now and then two of them swap places.
  void add_compute(Choices& choose, const Source& source) {
    std::vector<Access> accesses = any_accesses(choose, source);
    std::vector<Access*> kept;
    for (Access& access : accesses) {
      if (access.kind != Access::Kind::reduced) kept.push_back(&access);
    }
    if (kept.size() > 1 && choose.chance(25)) std::swap(kept.back(), kept[choose.below(kept.size() - 1)]);
    std::vector<Extent> shape;
    for (const Access* access : kept) shape.push_back(access->extent());
    // A broadcast axis keeps the ranks from dwindling.
    if (shape.size() < 3 && elements_of(shape) * 5 <= max_elements && choose.chance(shape.empty() ? 70 : 15)) {
      shape.emplace_back(choose.between(2, 5));
    }

    Body body(choose, sources_, rounds_);
    std::string text;
    const auto elements = [&](const std::vector<Expr>& axes) {
      for (size_t d = 0; d < axes.size(); ++d) {
        const Code axis = body.add_axis(axes[d], shape[d]);
        if (d < kept.size()) kept[d]->i = axis;
      }
      const Results results = any_results(choose, body, source, accesses);
      text = body.lambda(results.text);
      return results.exprs;
    };
    const std::string name = next_name();
    const std::vector<Tensor> results = compute_tuple(exprs_of(codes_of(shape)), elements, name);
    const std::string arguments = fmt::format("({{{}}}, {}, \"{}\")", listed(codes_of(shape)), text, name);
    if (results.size() == 1) return add(results[0], shape, "compute" + arguments);
    program_.script += fmt::format("  std::vector<Tensor> {}_all = compute_tuple{};\n", name, arguments);
    for (const Tensor& result : results) add(result, shape, fmt::format("{}_all[{}]", name, result.result()));
  }

  // A constant shape is cut anew into factors. In a symbolic one, two neighbours merge or swap.
  void add_reshape(Choices& choose, const Source& source) {
    std::vector<Extent> shape = source.shape;
    const bool is_constant =
        std::ranges::all_of(shape, [](const Extent& e) { return e.code.expr.as_int().has_value(); });
    if (is_constant && elements_of(shape) > 0) {
      shape = {elements_of(shape)};
      for (int cuts = choose.below(3); cuts > 0; --cuts) {
        const int whole = shape.back().value;
        const int factor = std::gcd(whole, choose.among({2, 3, 4, 5, 6, 7, 8, 12, 13}));
        shape.back() = choose.chance(50) ? factor : whole / factor;
        shape.emplace_back(whole / shape.back().value);
      }
    } else if (shape.size() > 1) {
      const auto outer = shape.begin() + choose.below(shape.size() - 1);
      const auto inner = outer + 1;
      if (choose.chance(30)) {
        std::swap(*outer, *inner);
      } else {
        *outer = {outer->code * inner->code, outer->value * inner->value};
        shape.erase(inner);
      }
    }
    add(op::reshape(source.tensor, exprs_of(codes_of(shape))), shape,
        fmt::format("op::reshape({}, {{{}}})", source.name, listed(codes_of(shape))));
  }

  void add_argmax(Choices& choose, const Source& source) {
    const int axis = choose.below(source.shape.size());
    if (source.shape[axis].value == 0) return add_compute(choose, source);
    std::vector<Extent> shape = source.shape;
    shape.erase(shape.begin() + axis);
    add(op::argmax(source.tensor, axis), shape, fmt::format("op::argmax({}, {})", source.name, axis));
  }

  void add_scan(Choices& choose, const Source& source) {
    const int axis = choose.below(source.shape.size());
    ScanOptions options{.reverse = choose.chance(25), .exclusive = choose.chance(25)};
    const ScanReducer reducer = any_scan_reducer(choose, source.tensor.dtype());
    std::string initial = "{}";
    if (choose.chance(30) && source.shape[axis].value > 0 && reducer.members == 1) {
      std::vector<Extent> others = source.shape;
      others.erase(others.begin() + axis);
      add_stage_of(
          choose, others,
          [&](Body& body, const std::vector<Code>&) { return reducer.values(body.any_value(source.tensor.dtype())); },
          "compute_tuple", "", "",
          [&](const Shape& shape, const auto& elements, const std::string& name) {
            return compute_tuple(shape, elements, name);
          });
      options.initial = sources_.back().tensor;
      initial = sources_.back().name;
    }
    const auto values = [&](Body& body, const std::vector<Code>& axes) {
      const Code value = source(axes);
      return reducer.values(choose.chance(30) ? body.mix(value, body.any_value(value.expr.dtype())) : value);
    };
    add_stage_of(choose, source.shape, values, "scan_tuple", fmt::format("{}, {}, ", axis, reducer.text),
                 fmt::format("{{{}, {}, {}}}, ", options.reverse, options.exclusive, initial),
                 [&](const Shape& shape, const auto& elements, const std::string& name) {
                   return scan_tuple(shape, axis, reducer.reducer, elements, options, name);
                 });
  }

  // Adds the results of `function(shape, before lambda, after name)`, which `define` calls.
  void add_stage_of(Choices& choose, const std::vector<Extent>& shape, const auto& values, std::string_view function,
                    const std::string& before, const std::string& after, const auto& define) {
    Body body(choose, sources_, rounds_);
    std::string text;
    const auto elements = [&](const std::vector<Expr>& axes) {
      std::vector<Code> codes;
      for (size_t d = 0; d < axes.size(); ++d) codes.push_back(body.add_axis(axes[d], shape[d]));
      const Results results = values(body, codes);
      text = body.lambda(results.text);
      return results.exprs;
    };
    const std::string name = next_name();
    const std::vector<Tensor> results = define(exprs_of(codes_of(shape)), elements, name);
    program_.script += fmt::format("  std::vector<Tensor> {0}_all = {1}({{{2}}}, {3}{4}, {5}\"{0}\");\n", name,
                                   function, listed(codes_of(shape)), before, text, after);
    for (const Tensor& result : results) add(result, shape, fmt::format("{}_all[{}]", name, result.result()));
  }

  void add_scatter(Choices& choose, const Source& source) {
    std::vector<Extent> domain{any_count(choose)};
    if (choose.chance(50)) domain.push_back(source.shape.back());
    const DType type = source.tensor.dtype();
    const bool adds = type != DType::boolean && choose.chance(60);
    const bool commutes = adds && is_integer(type);
    ScatterOptions options{.algebra = commutes ? Algebra::commutative : Algebra::sequential};
    if (adds) options.combine = [](Expr a, Expr b) { return a + b; };

    Body body(choose, sources_, rounds_);
    std::string text;
    const auto update = [&](const std::vector<Expr>& axes) {
      for (size_t d = 0; d < axes.size(); ++d) body.add_axis(axes[d], domain[d]);
      std::vector<Code> indices;
      for (const Extent& extent : source.shape) indices.push_back(body.any_index(extent));
      const Code value = body.any_value(type);
      text = body.lambda(fmt::format("Update{{{{{}}}, {}}}", listed(indices), value.text));
      return Update{exprs_of(indices), value.expr};
    };
    const Tensor tensor = scatter(source.tensor, exprs_of(codes_of(domain)), update, options, next_name());
    add(tensor, source.shape,
        fmt::format("scatter({}, {{{}}}, {}, {{{}{}}}, \"{}\")", source.name, listed(codes_of(domain)), text,
                    adds ? "[](Expr a, Expr b) { return a + b; }" : "", commutes ? ", Algebra::commutative" : "",
                    next_name()));
  }

  void add_extern(const Source& source) {
    const Tensor& input = source.tensor;
    add(extern_stage(input.shape(), {input.dtype()}, {input}, test::reverse_elements, next_name())[0], source.shape,
        fmt::format("extern_stage({0}.shape(), {{{0}.dtype()}}, {{{0}}}, reverse_elements, \"{1}\")[0]", source.name,
                    next_name()));
  }

  // A round has a few stages of any kind, the first of which reads a state. Each next state mixes in the last of them.
  std::vector<Source> define_round(Choices& choose, const std::vector<Source>& initial, const std::string& variable,
                                   const std::vector<Tensor>& state) {
    const size_t first_state = sources_.size();
    for (size_t k = 0; k < state.size(); ++k) add(state[k], initial[k].shape, fmt::format("{}[{}]", variable, k));
    for (int stages = choose.below(3); stages > 0; --stages) add_stage(choose);
    const Source last = sources_.back();
    std::vector<Source> next;
    for (size_t k = 0; k < state.size(); ++k) {
      const DType type = state[k].dtype();
      const bool fits = last.tensor.dtype() == type && detail::same(last.tensor.shape(), state[k].shape());
      if (fits && choose.chance(50)) {
        next.push_back(last);
        continue;
      }
      const auto mixed = [&, present = sources_[first_state + k]](Body& body, const std::vector<Code>& axes) {
        std::vector<Code> indices;
        for (const Extent& extent : last.shape) indices.push_back(body.any_index(extent));
        const Code value = body.mix(present(axes), cast(type, last(indices)));
        return Results({value.expr}, "Tuple{" + value.text + "}");
      };
      add_stage_of(choose, initial[k].shape, mixed, "compute_tuple", "", "",
                   [](const Shape& shape, const auto& elements, const std::string& name) {
                     return compute_tuple(shape, elements, name);
                   });
      next.push_back(sources_.back());
    }
    sources_.resize(first_state);
    return next;
  }

  void add_recurrence(Choices& choose, const Source& source) {
    std::vector<Source> initial{source};
    if (choose.chance(35)) initial.push_back(choose.among(sources_));
    Extent steps = choose.among({3, 2, 1, 4, 5, 0});
    if (!source.shape.empty() && source.shape[0].value <= 8 && choose.chance(40)) steps = source.shape[0];
    RecurOptions options{.keep_rounds = elements_of(source.shape) * steps.value <= max_elements && choose.chance(30)};
    std::string until = "{}";
    if (std::ranges::count(source.shape, 0, &Extent::value) == 0 && choose.chance(25)) {
      const std::vector<Code> origin(source.shape.size(), 0);
      options.until = [=](const std::vector<Tensor>& s) { return cast(DType::i32, s[0](exprs_of(origin))) % 3 == 0; };
      until = fmt::format("[](const std::vector<Tensor>& s) {{ return cast(DType::i32, s[0]({})) % 3 == 0; }}",
                          listed(origin));
    }

    const std::string name = "r" + next_name(), before = std::exchange(program_.script, {});
    const auto tensors_of = [](const std::vector<Source>& sources) {
      std::vector<Tensor> tensors(sources.size());
      std::ranges::transform(sources, tensors.begin(), &Source::tensor);
      return tensors;
    };
    const auto stages_before = std::ssize(program_.stages);
    std::vector<Tensor> next;
    const auto round = [&](Expr t, const std::vector<Tensor>& state) {
      rounds_.emplace_back(Code(t, name + "_t"), steps);
      next = tensors_of(define_round(choose, initial, name + "_state", state));
      rounds_.pop_back();
      return next;
    };
    const std::vector<Tensor> results = recur(steps.code.expr, tensors_of(initial), round, options, name);
    program_.script = before + with_declarations_outside(program_.script, [&](const std::string& body) {
                        return fmt::format(
                            "  std::vector<Tensor> {0} = recur({1}, std::vector<Tensor>{2}, [&](Expr {0}_t, const "
                            "std::vector<Tensor>& {0}_state) {{\n"
                            "{3}  return std::vector<Tensor>{4};\n  }}, {{{5}, {6}}}, \"{0}\");\n",
                            name, steps.code.text, program_.braced(tensors_of(initial)), body, program_.braced(next),
                            options.keep_rounds, until);
                      });

    // One result goes on, and the stages of the body that it does not lead to are in no schedule.
    const size_t chosen = choose.below(results.size());
    const std::string result = fmt::format("{}[{}]", name, chosen);
    const std::vector<Tensor> needed = stages_needed_by(results[chosen]);
    const auto is_unneeded = [&](const Tensor& stage) { return !detail::contains(needed, stage); };
    program_.stages.erase(std::remove_if(program_.stages.begin() + stages_before, program_.stages.end(), is_unneeded),
                          program_.stages.end());
    for (size_t k = 0; const Tensor& part : stages_of(results[chosen])) {
      if (!program_.variables.contains(part) && !part.same_as(results[chosen]) && part.result() == 0) {
        program_.declare(program_.stages.emplace_back(part), fmt::format("stages_of({})[{}]", result, k));
      }
      ++k;
    }
    const bool is_count = options.until && chosen + 1 == results.size();
    std::vector<Extent> shape = is_count ? std::vector<Extent>() : initial[chosen % initial.size()].shape;
    if (!is_count && chosen >= initial.size()) shape.insert(shape.begin(), steps);
    sources_.push_back({results[chosen], program_.declare(results[chosen], result), shape});
    program_.stages.push_back(results[chosen]);
  }

  RandomProgram& program_;
  Body::Variables rounds_;
  std::vector<Source> sources_;
};

}  // namespace

void define_graph(RandomProgram& program, std::vector<Tape>& tapes) {
  GraphBuilder builder(program);
  for (Tape& tape : tapes) {
    Choices choose(tape);
    builder.add_stage(choose);
  }
  builder.finish();
}

}  // namespace taut::fuzz
