// The demands on a program's sizes. Each is proved, refused at once, or left to the kernel to test before it starts:
//
//   a buffer of 8 * n elements, under set_buffer_size(1024)    gives the check    8 * n <= 1024
//   a shape (n, m)                                             gives the check    f64(n) * f64(m) <= 2^56
//
// Once they have passed, no arithmetic on extents can overflow, which the simplifier takes for granted.
#include "lower/check_sizes.h"

#include <fmt/ranges.h>

#include <unordered_set>

#include "lower/visit.h"
#include "runtime/limits.h"
#include "runtime/refuse.h"
#include "te/expr/print.h"
#include "te/tensor/operation.h"

namespace taut::detail {
namespace {

bool encloses_every_read(const LoopLevel& level, const Realization& realization) {
  return std::ranges::all_of(realization.region.runs, [&](const Run& run) {
    return std::ranges::all_of(run.uses, [&](const Run::Use& use) { return level.encloses(use.access->level); });
  });
}

// Names the outermost loop that makes a stage hold more than one element, of those that it may be computed at.
std::string way_to_shrink(const Realization& realization) {
  const size_t outer = realization.computed.context().loops.size();
  for (const Run::Use& use : realization.region.runs.at(0).uses) {
    std::string hint;
    for (LoopLevel level = use.access->level; level.nest; level = level.nest->realization->computed) {
      for (size_t depth = level.depth; depth > 0; --depth) {
        const Loop& loop = level.nest->loops[depth - 1];
        const bool is_inner = contains(use.access->context.variables_from(outer), loop.variable);
        if (!is_inner || !loop.axis.defined() || !uses(use.access->read, loop.variable)) continue;
        if (!encloses_every_read({level.nest, depth}, realization)) continue;
        hint = fmt::format("split {}, and compute {} at the outer loop", level_name({level.nest, depth}),
                           realization.stage->name());
      }
    }
    if (!hint.empty()) return hint;
  }
  return fmt::format("allow it more, or compute {} and all its readers inside one loop", realization.stage->name());
}

class SizeChecker {
 public:
  SizeChecker(const Plan& plan, const BufferMap& buffers) : plan_(plan), buffers_(buffers) {}

  void check_shape(const Definition& definition) {
    for (const Expr& extent : definition.shape) {
      if (extent->op != Op::constant && !facts_.proves(extent >= 0)) {
        require(extent >= 0, definition.where,
                {escape_braces(fmt::format("the extent {} of {} is negative: ", extent, definition.name)) + "{}"},
                {extent});
      }
    }
    check_overflow(product_of(definition.shape), definition.name, definition.where);
  }

  // Goes through the program with the buffers that are live at each statement.
  void check_buffers(const Stmt& stmt) {
    const auto* list = stmt.as<Block>();
    if (!list) {
      for (const Stmt& child : children_of(stmt)) check_buffers(child);
      return;
    }
    std::vector<Lifetime> scoped;
    for (const Lifetime& lifetime : lifetimes(*list)) {
      check_buffer(lifetime.buffer);
      if (plan_.schedule.scopes.contains(lifetime.buffer->scope)) scoped.push_back(lifetime);
    }
    for (size_t k = 0; k < list->statements.size(); ++k) {
      const size_t outside = live_.size();
      for (const Lifetime& lifetime : scoped) {
        if (lifetime.first <= k && k <= lifetime.last) live_.push_back(lifetime.buffer);
      }
      if (live_.size() > outside) {
        std::ranges::for_each(plan_.schedule.scopes,
                              [&](const auto& scope) { check_scope(scope.first, scope.second); });
      }
      check_buffers(list->statements[k]);
      live_.resize(outside);
    }
  }

  std::vector<Expr> take_checks() { return std::move(checks_); }

 private:
  // Each {} in the refusal stands for the next detail.
  void require(const Expr& condition, Location where, const Refusal& refusal, const std::vector<Expr>& details) {
    if (facts_.proves(condition) || !required_.insert(condition).second) return;
    const Failure failure{where, refusal};
    if (!std::ranges::all_of(details, [](const Expr& e) { return e->op == Op::constant; })) {
      checks_.push_back(check(condition, failure, details));
      return;
    }
    throw failure.error(Printer()(details));
  }

  // Each operation is done again in f64, which is exact enough and cannot wrap. Operands come first.
  void check_overflow(const Expr& e, const std::string& name, Location where) {
    constexpr ConstantInterval legal{-max_tensor_elements, max_tensor_elements};
    for (const Expr& node : post_order({e})) {
      const bool is_product = node->op == Op::mul;
      if (!is_product && node->op != Op::add && node->op != Op::sub) continue;
      if (!seen_.insert(node).second) continue;
      if (is_product ? facts_.constant_bounds(node).within(legal) : facts_.cannot_wrap(node)) continue;
      const std::vector<Expr>& operands = node->operands;
      const Expr exact = make(node->op, {convert(DType::f64, operands[0]), convert(DType::f64, operands[1])});
      require(abs(exact) <= static_cast<double>(max_tensor_elements), where,
              {fmt::format("{} is above the limit of {} elements: it has {{}} {} {{}}", escape_braces(name),
                           max_tensor_elements,
                           is_product            ? "times"
                           : node->op == Op::add ? "plus"
                                                 : "minus")},
              operands);
      facts_.bound(node, legal);
    }
  }

  void check_buffer(const BufferRef& buffer) {
    const Realization* owner = buffers_.owner(buffer);
    const Location where = owner ? owner->stage->computed.where : plan_.schedule.outputs[0]->where;
    const std::string needs = escape_braces(buffer->name) + " needs {} elements";
    check_overflow(buffer->elements, buffer->name, where);
    const auto require_at_most = [&](int64_t most, Location directive, const std::string& reason) {
      if (facts_.constant_bounds(buffer->elements).max <= most) return;
      require(buffer->elements <= most, directive,
              {.cause = needs + reason, .hint = owner ? way_to_shrink(*owner) : ""}, {buffer->elements});
    };
    if (owner && owner->stage->storage.capacity) {
      const auto& [capacity, directive] = *owner->stage->storage.capacity;
      require_at_most(capacity, directive, fmt::format(", but set_buffer_size allows {}", capacity));
    }
    require_at_most(max_buffer_bytes / byte_size(buffer->type), where,
                    fmt::format(", above the limit of {} bytes", max_buffer_bytes));
  }

  void check_scope(const std::string& name, const Directed<ScopeOptions>& scope) {
    const int64_t alignment = scope.value.alignment;
    std::vector<Expr> bytes{integer(0)};  // The total, and then each buffer's.
    std::vector<std::string> lines;
    const Realization* largest = nullptr;
    Wide most = -1;
    for (const BufferRef& buffer : live_) {
      if (buffer->scope != name) continue;
      const Realization& owner = *buffers_.owner(buffer);
      bytes.push_back(facts_.simplify(ceil_div(buffer->elements * byte_size(buffer->type), alignment) * alignment));
      bytes[0] = bytes[0] + bytes.back();
      const auto& ring = owner.stage->storage.ring;
      lines.push_back(escape_braces(fmt::format("{} at {}", buffer->name, level_name(owner.stored))) + ": {} bytes" +
                      (ring ? fmt::format(", in {} copies", ring->value) : ""));
      if (const Wide size = facts_.constant_bounds(bytes.back()).max; size > most) {
        std::tie(largest, most) = std::pair(&owner, size);
      }
    }
    if (!largest || !scope.value.capacity) return;
    require(bytes[0] <= *scope.value.capacity, scope.where,
            {fmt::format("the scope \"{}\" holds {} bytes, but {{}} are live in it together", escape_braces(name),
                         *scope.value.capacity),
             fmt::to_string(fmt::join(lines, "\n  ")), way_to_shrink(*largest)},
            bytes);
  }

  const Plan& plan_;
  const BufferMap& buffers_;
  Facts facts_;
  std::vector<BufferRef> live_;
  std::unordered_set<Expr> required_, seen_;
  std::vector<Expr> checks_;
};

// An operator such as op::size uses the shape of an input that it never reads, and that so is no stage.
std::vector<Tensor> unread_inputs(const Plan& plan, const LoopProgram& program) {
  std::unordered_set<const Node*> given_sizes;
  for (const Parameter& parameter : program.parameters) {
    for (const Expr& extent : parameter.shape) given_sizes.insert(extent.shared().get());
  }
  std::unordered_set<const Definition*> seen;
  for (const StageData* stage : plan.order) seen.insert(stage->definition.get());

  std::vector<Tensor> unread;
  for (const StageData* stage : plan.order) {
    for (const auto& [result, operation] : stage->definition->operations) {
      std::ranges::copy_if(operation->inputs, std::back_inserter(unread), [&](const Tensor& input) {
        const auto is_given = [&](const Node* size) { return given_sizes.contains(size); };
        return seen.insert(input.shared().get()).second &&
               std::ranges::all_of(product_of(input.shape())->variables, is_given);
      });
    }
  }
  return unread;
}

}  // namespace

std::vector<Expr> check_sizes(const Plan& plan, const BufferMap& buffers, const LoopProgram& program) {
  SizeChecker checker(plan, buffers);
  for (const StageData* stage : plan.order) checker.check_shape(*stage->definition);
  for (const Tensor& input : unread_inputs(plan, program)) checker.check_shape(*input.shared());
  checker.check_buffers(program.body);
  return checker.take_checks();
}

}  // namespace taut::detail
