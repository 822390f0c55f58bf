// Replaces the innermost loops of a nest by a call of its intrinsic. A tile at an edge is padded to the full size:
//
//   for i in 0..16: if 16 * o + i < n:                  if the tile is full: B + 16 * o = f(A + 16 * o)
//     B[16 * o + i] = f(A[16 * o + i])       becomes    else: a = 0;  copy what there is of A to a
//                                                             b = f(a);  copy what is wanted of b to B
//
// Where zeros could change a result, as along the reduction of a maximum, such a tile runs the loops instead.
#include <ranges>

#include "lower/match_intrinsic.h"
#include "lower/statements.h"
#include "schedule/accelerator_primitives.h"
#include "schedule/intrinsic.h"

namespace taut::detail {
namespace {

// Whether a value is 0 wherever `axis` has run into the padding, whatever else it reads. For floats 0 * x is not.
bool vanishes_in_padding(const Expr& e, const Axis& axis, const std::vector<Expr>& all_reads) {
  const auto vanishes = [&](const Expr& operand) { return vanishes_in_padding(operand, axis, all_reads); };
  if (e->op == Op::read) {
    const auto is_of_same_tensor = [&](const Expr& read) { return read->symbol == e->symbol; };
    return contains(indices_of(e), Expr(axis)) && std::ranges::count_if(all_reads, is_of_same_tensor) == 1;
  }
  if (e->op == Op::mul && !is_float(e->type)) return std::ranges::any_of(e->operands, vanishes);
  return (is_polynomial(e->op) || e->op == Op::cast || e->op == Op::abs) && std::ranges::all_of(e->operands, vanishes);
}

bool may_pad_along(const Axis& axis, const Formula& formula) {
  const auto may_trap_on_zero = [](const Expr& e) {
    const bool divides = (e->op == Op::div || e->op == Op::mod) && !is_float(e->type) && e->operands[1]->has_data;
    return divides || e->op == Op::call;
  };
  if (std::ranges::any_of(post_order(formula.expressions()), may_trap_on_zero)) return false;
  if (contains(formula.axes, axis)) return true;
  const Combiner& combiner = formula.combiner();
  const Expr& next = combiner.combine[0];
  const bool is_sum = next->op == Op::add && contains(next->operands, combiner.state[0]) &&
                      contains(next->operands, combiner.incoming[0]);
  return is_sum && vanishes_in_padding(formula.values()[0], axis, find_all(formula.values(), Op::read));
}

double default_tolerance(DType type) {
  if (type == DType::f64) return 1e-12;
  return is_half(type) ? 1e-2 : 1e-5;
}

// A dense buffer of the shape of one of the intrinsic's tensors.
class ScratchTile {
 public:
  ScratchTile(const std::string& name, DType type, const std::vector<Expr>& shape)
      : window(dense_window(new_buffer(name, type, product_of(shape)), shape)) {}

  Expr at(const std::vector<Expr>& indices) const {
    Expr offset = integer(0);
    for (size_t d = 0; d < indices.size(); ++d) offset = offset + (indices[d] * window.strides[d]);
    return load(window.buffer, offset);
  }

  Stmt clear() const {
    const Expr element = new_variable("element");
    return for_loop(element, integer(0), window.buffer->elements, LoopKind::serial,
                    store(load(window.buffer, element), zero(window.buffer->type)));
  }

  const StridedWindow window;
};

class TileBuilder {
 public:
  TileBuilder(const Nest& nest, IntrinsicMatch match, const StatementBuilder& builder)
      : nest_(nest),
        stage_(*nest.realization->stage),
        intrinsic_(*stage_.tensorized->value.intrinsic.shared()),
        name_(intrinsic_.definition.name()),
        match_(std::move(match)),
        result_(match_.output.uses[0]),
        builder_(builder) {}

  Stmt build(bool is_checked) const {
    Expr is_full = boolean(true);
    Expr can_be_padded = boolean(true);
    for (const auto& [axis, extent, side] : match_.loops) {
      const Expr is_whole = side.begin <= 0 && extent <= side.end;
      is_full = is_full && is_whole;
      if (!may_pad_along(axis, intrinsic_.definition->formula)) can_be_padded = can_be_padded && is_whole;
    }
    if (is_false(Facts().simplify(can_be_padded))) {
      refuse_tensorize(stage_, "no tile is full, and zeros cannot stand for what is missing",
                       "use a smaller intrinsic");
    }
    const Stmt work = if_then(is_full, direct_call(), if_then(can_be_padded, padded_call(), as_loops(result_.access)));
    return if_then(match_.box.is_reached, is_checked ? compared_with_definition(work) : work);
  }

 private:
  bool reduces() const { return nest_.kind == Nest::Kind::reduction; }

  Stmt call_on(std::vector<StridedWindow> inputs, const StridedWindow& output) const {
    return builder_.call(intrinsic_routine(name_, intrinsic_.function), std::move(inputs), {output},
                         reduces() ? CallRoutine::Timing::updates : CallRoutine::Timing::writes);
  }

  // The function may read its inputs in any order, so it gets copies if the output shares a buffer with one.
  Stmt direct_call() const {
    std::vector<StridedWindow> inputs;
    for (const IntrinsicMatch::Operand& input : match_.inputs) {
      if (input.window.buffer == match_.output.window.buffer) return padded_call();
      inputs.push_back(input.window);
    }
    return call_on(std::move(inputs), match_.output.window);
  }

  Stmt copy(const Expr& to, const Expr& from) const {
    return match_.box.loops_over({to, from}, store(to, convert(to->type, from)));
  }

  Stmt padded_call() const {
    std::vector<Stmt> steps;
    std::vector<StridedWindow> windows;
    std::vector<BufferRef> buffers;
    const auto add_tile = [&](const IntrinsicMatch::Operand& operand, bool is_read) {
      const ScratchTile tile(operand.window.buffer->name + ".padded", operand.window.buffer->type, operand.shape);
      steps.push_back(is_read ? tile.clear() : Stmt());
      for (const auto& use : operand.uses) steps.push_back(is_read ? copy(tile.at(use.indices), use.access) : Stmt());
      buffers.push_back(tile.window.buffer);
      return tile;
    };
    for (const IntrinsicMatch::Operand& input : match_.inputs) windows.push_back(add_tile(input, true).window);
    const ScratchTile output = add_tile(match_.output, reduces());
    steps.push_back(call_on(std::move(windows), output.window));
    steps.push_back(copy(result_.access, output.at(result_.indices)));
    return block(std::move(steps), std::move(buffers));
  }

  // The tile as it is without an intrinsic.
  Stmt as_loops(const Expr& target) const {
    const Expr value = builder_.values(nest_)[0];
    return match_.box.loops(store(target, reduces() ? substitute(value, {{nest_.combiner.state[0], target}}) : value));
  }

  // The definition runs first, on a copy, and so checks each element that the function is going to read.
  Stmt compared_with_definition(const Stmt& work) const {
    const DType type = result_.access->type;
    const DType widest = is_float(type) ? DType::f64 : DType::i64;
    const std::vector<Expr>& shape = match_.output.shape;
    const ScratchTile own(stage_.name() + ".defined", type, shape);
    const ScratchTile expected(stage_.name() + ".expected", widest, shape),
        found(stage_.name() + ".found", widest, shape);
    const Expr defined = own.at(result_.indices);
    const double tolerance = intrinsic_.options.tolerance.value_or(default_tolerance(type));
    return block(
        {reduces() ? copy(defined, result_.access) : match_.box.loops(builder_.count(nest_)), as_loops(defined), work,
         expected.clear(), copy(expected.at(result_.indices), defined), found.clear(),
         copy(found.at(result_.indices), result_.access),
         builder_.call(comparing_routine(name_, stage_.name(), type, tolerance), {expected.window, found.window}, {})},
        {own.window.buffer, expected.window.buffer, found.window.buffer});
  }

  const Nest& nest_;
  const StageData& stage_;
  const IntrinsicData& intrinsic_;
  const std::string& name_;
  const IntrinsicMatch match_;
  const IntrinsicMatch::Operand::Use& result_;
  const StatementBuilder& builder_;
};

}  // namespace

std::optional<size_t> tensorized_loop(const Nest& nest) {
  const auto& tensorized = nest.realization->stage->tensorized;
  if (!tensorized) return std::nullopt;
  const auto is_it = [&](const Loop& loop) { return loop.axis.same_as(tensorized->value.loop); };
  return std::ranges::find_if(nest.loops, is_it) - nest.loops.begin();
}

Stmt StatementBuilder::intrinsic_call(const Nest& nest, size_t first, const Expr& target) const {
  return TileBuilder(nest, match_intrinsic(nest, first, target, buffers_), *this).build(is_checked_);
}

}  // namespace taut::detail
