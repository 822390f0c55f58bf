#include "lower/effects.h"

#include <unordered_set>

#include "lower/visit.h"

namespace taut::detail {
namespace {

template <class T>
void keep_first_of_each(std::vector<T>& items, std::unordered_set<T> left_out = {}) {
  std::erase_if(items, [&](const T& item) { return !left_out.insert(item).second; });
}

void add(Effects& total, const Effects& part) {
  total.writes.insert(total.writes.end(), part.writes.begin(), part.writes.end());
  total.reads.insert(total.reads.end(), part.reads.begin(), part.reads.end());
  total.variables.insert(total.variables.end(), part.variables.begin(), part.variables.end());
  total.may_fail |= part.may_fail;
  total.calls_functions |= part.calls_functions;
  total.runs_routine |= part.runs_routine;
  total.meets_threads |= part.meets_threads;
  total.has_gpu_blocks |= part.has_gpu_blocks;
  total.has_gpu_threads |= part.has_gpu_threads;
}

void add_evaluation(Effects& total, const std::vector<Expr>& exprs) {
  for (const Expr& e : post_order(exprs)) {
    if (e->op == Op::load) total.reads.push_back(buffer_of(e));
    if (e->op == Op::variable) total.variables.push_back(e.shared().get());
    total.may_fail |= e->op == Op::check;
    total.calls_functions |= e->op == Op::call;
  }
}

Effects work_out_effects(const Stmt& stmt) {
  Effects total;
  std::vector<Expr> evaluated = expressions_of(stmt);
  std::unordered_set<BufferRef> own_buffers;
  std::unordered_set<const Node*> own_variables;
  const auto assign = [&](const std::vector<Expr>& targets, const std::vector<Expr>& values) {
    evaluated = values;  // A target is not read: only its guard and its offset are.
    for (const Expr& target : targets) {
      total.writes.push_back(buffer_of(target));
      evaluated.insert(evaluated.end(), target->operands.begin(), target->operands.end());
    }
  };
  match(
      stmt.node().kind,  //
      [&](const For& loop) {
        own_variables = {loop.variable.shared().get()};
        total.has_gpu_blocks = loop.kind == LoopKind::gpu_blocks;
        total.has_gpu_threads = loop.kind == LoopKind::gpu_threads;
      },
      [&](const Rounds& rounds) { own_variables = {rounds.variable.shared().get()}; },
      [&](const Let& let) { own_variables = {let.variable.shared().get()}; },
      [&](const Store& write) { assign(write.targets, write.values); },
      [&](const WarpCall& call) {
        assign(call.targets, call.operands);
        total.meets_threads = true;
      },
      [&](const Sync&) { total.meets_threads = true; },
      [&](const Prefetch& hint) { total.reads.push_back(hint.buffer); },
      [&](const Block& list) {
        own_buffers.insert(list.buffers.begin(), list.buffers.end());
        for (const BufferRef& buffer : list.buffers) evaluated.push_back(buffer->elements);
      },
      [&](const CallRoutine& call) {
        for (const StridedWindow& input : call.inputs) total.reads.push_back(input.buffer);
        for (const StridedWindow& output : call.outputs) total.writes.push_back(output.buffer);
        if (call.timing == CallRoutine::Timing::updates) {
          std::ranges::copy(total.writes, std::back_inserter(total.reads));
        }
        total.runs_routine = true;
      },
      [&](const Allocate& allocate) { total.writes.push_back(allocate.buffer); },
      [&](const CallUnit& call) { add(total, call.arguments); },
      // These do no more than their expressions and their children do.
      [](const If&) {}, [](const Evaluate&) {}, [](const Produce&) {}, [](const Count&) {});
  add_evaluation(total, evaluated);
  for (const Stmt& child : children_of(stmt)) add(total, effects_of(child));
  keep_first_of_each(total.writes, own_buffers);
  keep_first_of_each(total.reads, own_buffers);
  keep_first_of_each(total.variables, own_variables);
  return total;
}

}  // namespace

std::vector<BufferRef> Effects::buffers() const {
  std::vector<BufferRef> all = writes;
  all.insert(all.end(), reads.begin(), reads.end());
  keep_first_of_each(all);
  return all;
}

bool Effects::uses(const Expr& variable) const {
  return std::ranges::find(variables, variable.shared().get()) != variables.end();
}

const Effects& effects_of(const Stmt& stmt) {
  static const Effects none;
  if (stmt.empty()) return none;
  const StmtNode& node = stmt.node();
  std::call_once(node.has_effects, [&] { node.effects = work_out_effects(stmt); });
  return node.effects;
}

std::vector<Lifetime> lifetimes(const Block& block) {
  if (block.buffers.empty()) return {};
  std::unordered_map<BufferRef, Lifetime> spans;
  for (size_t k = 0; k < block.statements.size(); ++k) {
    for (const BufferRef& buffer : effects_of(block.statements[k]).buffers()) {
      spans.try_emplace(buffer, Lifetime{buffer, k, k}).first->second.last = k;
    }
  }
  std::vector<Lifetime> used;
  for (const BufferRef& buffer : block.buffers) {
    if (const auto span = spans.find(buffer); span != spans.end()) used.push_back(span->second);
  }
  return used;
}

}  // namespace taut::detail
