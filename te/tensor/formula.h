// How the elements of a tensor come about.
//
//   compute({n}, [&](Expr i) { return sum(a(i, k), {k}); })
//
// has the axis i, and as its body a Reduction of the value a(i, k) over the range of k, by the combiner state + value.
#pragma once

#include <taut/tensor.h>

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "te/expr/node.h"
#include "te/expr/walk.h"

namespace taut::detail {

// A reducer at given types. Vectors other than `finish` have one entry per member of the state.
struct Combiner {
  std::vector<Expr> identity = {};  // Empty for a scatter.
  std::vector<Expr> state = {};     // Variables.
  std::vector<Expr> incoming = {};  // Variables.
  std::vector<Expr> combine = {};   // The next state, over `state` and `incoming`.
  std::vector<Expr> finish = {};    // The results, over `state`.
  Algebra algebra = Algebra::sequential;
  // Set in a definition's meaning, where `combine` may take in a product as two factors, at the end of `incoming`.
  std::vector<Expr> combine_states = {};

  // The combiner whose incoming values are another state: that of another lane, or a partial result.
  Combiner of_states() const;
  // `combine` and `finish`, with these in the place of their variables.
  std::vector<Expr> apply(const std::vector<Expr>& present, const std::vector<Expr>& values) const;
  std::vector<Expr> results(const std::vector<Expr>& last) const;
};

// A reduction axis, which runs from `begin` up to `end`.
struct ReduceRange {
  Axis axis;
  Expr begin, end;  // May use data, the tensor's axes and earlier reduction axes.

  // Not max(end - begin, 0): for data that difference could wrap round to a large count.
  Expr extent() const { return max(end, begin) - begin; }
};

// A schedule keeps a copy of its own, which caches and rfactor edit.
struct Formula {
  // The caller gives them.
  struct Placeholder {};
  struct Constant {
    Array data;
  };
  // values[r] is result r at `axes`.
  struct Map {
    std::vector<Expr> values;
  };
  // At `axes`, `combiner` takes in `values` for each point of `ranges` at which `where` holds.
  struct Reduction {
    std::vector<ReduceRange> ranges;
    std::vector<Expr> values;
    Expr where;
    Combiner combiner;
  };
  // Along `axis`, `combiner` takes in `values` at each step at which `where` holds, and each element is its result so
  // far. The state starts as `initial`, which is over the other axes.
  struct Scan {
    int axis;
    bool reverse;
    std::vector<Expr> initial;
    std::vector<Expr> values;
    Expr where;
    Combiner combiner;
  };
  // A copy of `base`. Then for each point of `ranges`, `combiner` takes `values` into the element at `targets`.
  struct Scatter {
    Tensor base;
    std::vector<ReduceRange> ranges;
    std::vector<Expr> targets;
    std::vector<Expr> values;
    Combiner combiner;
  };
  // `function` computes all the elements from the whole of `inputs`.
  struct Extern {
    std::vector<Tensor> inputs;
    ExternFunction function;
    // If set, it computes a window from windows, and takes their origins as one more input. These are the begin and the
    // end of what the element at `axes` needs, along each axis of each input.
    std::optional<std::vector<Expr>> needs = {};
  };

  // The last three make up a recurrence, as recur.cc shows. The first is the number of the present round.
  struct Round {
    ReduceRange range;
  };
  // Along axis 0, one state before each round and after the last.
  struct States {
    Tensor first;
  };
  // Runs a round for each point of its one range, while `where` holds, and is the number of rounds run.
  struct Recurrence {
    std::vector<ReduceRange> ranges;
    Expr where;
    std::vector<Tensor> parts;

    const Tensor& round() const { return parts[0]; }
    std::span<const Tensor> states() const { return std::span(parts).subspan(1, parts.size() / 2); }
    // The value that a round gives each of the states.
    std::span<const Tensor> next() const { return std::span(parts).last(parts.size() / 2); }
    bool may_stop() const { return !is_true(where); }
  };

  std::vector<Axis> axes = {};
  std::variant<Placeholder, Constant, Map, Reduction, Scan, Scatter, Extern, Round, States, Recurrence> body = {};

  // Null if the body is of another kind.
  template <class Body>
  const Body* as() const {
    return std::get_if<Body>(&body);
  }
  template <class Body>
  Body* as() {
    return std::get_if<Body>(&body);
  }
  template <class Body>
  bool is() const {
    return std::holds_alternative<Body>(body);
  }
  // Whether there is nothing to compute.
  bool is_input() const { return is<Placeholder>() || is<Constant>(); }
  // Whether it comes from `compute` or `scan`, and so has a loop for each axis.
  bool is_per_element() const { return is<Map>() || is<Reduction>() || is<Scan>(); }
  bool takes_windows() const { return is<Extern>() && as<Extern>()->needs; }
  bool is_of_recurrence() const { return is<Round>() || is<States>() || is<Recurrence>(); }

  // The parts that several kinds have. A kind without one gives none, `true` or an empty Combiner.
  const std::vector<ReduceRange>& ranges() const;
  const std::vector<Expr>& values() const;
  const std::vector<Expr>& targets() const;
  const std::vector<Expr>& initial() const;
  Expr where() const;
  const Combiner& combiner() const;
  // The axes along which values go into one state: those of its ranges, or that of a scan.
  std::vector<Axis> reduction_axes() const;
  // The tensors that it takes whole, and not through reads.
  std::vector<Tensor> whole_inputs() const;

  // These refuse a number out of range, in the name of the tensor or stage that asks.
  Axis axis(int64_t d, const std::string& name, Location caller) const;
  Axis reduce_axis(int64_t d, const std::string& name, Location caller) const;

  // All its expressions that may read a tensor or use a size.
  std::vector<Expr> expressions() const;
  // Replaces each of them.
  void transform(Rewriter rewriter);
  // Replaces each of its whole inputs.
  void transform_whole_inputs(const std::function<Tensor(const Tensor&)>& replace);
  // The same formula over other axes. Two stages of one schedule must not share theirs.
  Formula with_axes(std::vector<Axis> others) const;
  Formula with_new_axes() const;
  // The tensors that it reads, each once. One that is part of an index comes before the one it indexes.
  std::vector<Tensor> sources() const;
};

// The payload of Op::reduce, until `compute` unpacks or hoists it.
struct ReduceSymbol : Symbol {
  using Symbol::Symbol;

  Formula::Reduction reduction;
};

// Named i0, i1 and so on.
std::vector<Axis> new_axes(size_t rank);
inline std::vector<Expr> as_exprs(const std::vector<Axis>& axes) { return {axes.begin(), axes.end()}; }

}  // namespace taut::detail
