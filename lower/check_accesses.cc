// Makes a checked program test what bound inference claims. Each of its own buffers gets a flag per element.
//
//   b[i] = t[j]        becomes        check(0 <= j < size of t);  check(t.written[j]);  check(0 <= i < size of b)
//                                     b[i], b.written[i] = t[j], true
//
// The checks are guards of the access, so a lane that is masked off is not tested. A failure is a fault of Taut's.
#include "lower/passes.h"
#include "te/expr/print.h"

namespace taut::detail {
namespace {

class AccessChecker {
 public:
  Stmt checked(const Stmt& stmt) {
    if (const auto* list = stmt.as<Block>()) return with_flags(*list);
    if (const auto* write = stmt.as<Store>()) return checked_store(*write);
    const Stmt own = map_expressions(stmt, [&](const Expr& e) { return reads_(e); });
    if (const auto* call = own.as<CallRoutine>()) return block({mark_outputs(*call), own});
    return map_children(own, [&](const Stmt& child) { return checked(child); });
  }

 private:
  // Each buffer gets a flag per element, cleared before its first use.
  Stmt with_flags(const Block& list) {
    std::vector<BufferRef> buffers = list.buffers;
    std::vector<std::vector<Stmt>> before(list.statements.size());
    for (const Lifetime& lifetime : lifetimes(list)) {
      const BufferRef& buffer = lifetime.buffer;
      BufferRef& flags = written_[buffer];
      if (!flags) flags = new_buffer(buffer->name + ".written", DType::boolean, buffer->elements);
      buffers.push_back(flags);
      before[lifetime.first].push_back(clear_flags(buffer));
    }
    std::vector<Stmt> statements;
    for (size_t k = 0; k < before.size(); ++k) {
      statements.insert(statements.end(), {block(before[k]), checked(list.statements[k])});
    }
    return block(std::move(statements), std::move(buffers));
  }

  // A transfer's destination counts as unwritten from its start to its wait. The inputs of a call are checked by the
  // loops that a checked program keeps beside it.
  Stmt mark_outputs(const CallRoutine& call) const {
    std::vector<Stmt> marks;
    for (const StridedWindow& window : call.outputs) {
      std::vector<Expr> indices;
      Expr offset = window.offset;
      for (const Expr& stride : window.strides) {
        offset = offset + (indices.emplace_back(new_variable("index")) * stride);
      }
      const Expr is_inside = guard_inside(load(window.buffer, offset), "written");
      const auto flags = written_.find(window.buffer);
      Stmt mark = flags == written_.end() ? folded(Evaluate{is_inside})
                                          : store(load(flags->second, offset, is_inside),
                                                  boolean(call.timing != CallRoutine::Timing::starts));
      for (size_t d = indices.size(); d-- > 0;) {
        mark = for_loop(indices[d], integer(0), window.extents[d], LoopKind::serial, mark);
      }
      marks.push_back(mark);
    }
    return block(std::move(marks));
  }

  Stmt clear_flags(const BufferRef& buffer) const {
    const Expr element = new_variable("element");
    return for_loop(element, integer(0), buffer->elements, LoopKind::serial,
                    store(load(written_.at(buffer), element), boolean(false)));
  }

  static Expr guard_inside(const Expr& access, std::string_view verb) {
    const BufferRef buffer = buffer_of(access);
    const Expr& offset = offset_of(access);
    const std::string message =
        fmt::format("element {{}} of {}, which has {{}}, is {}", escape_braces(buffer->name), verb);
    const Expr is_inside = check(offset >= 0 && offset < buffer->elements,
                                 {.where = {}, .message = {message}, .is_internal = true}, {offset, buffer->elements});
    return guard_of(access) && guarded_check(is_inside, guard_of(access));
  }

  Expr checked_load(const Expr& access) const {
    Expr guard = guard_inside(access, "read");
    if (const auto flags = written_.find(buffer_of(access)); flags != written_.end()) {
      const Expr& offset = offset_of(access);
      const std::string message =
          fmt::format("element {{}} of {} is read before it is written", escape_braces(access->symbol->name));
      guard = guard && guarded_check(check(load(flags->second, offset, guard),
                                           {.where = {}, .message = {message}, .is_internal = true}, {offset}),
                                     guard);
    }
    return with_guard(access, guard);
  }

  static Expr guarded_check(const Expr& e, const Expr& guard) { return e->op == Op::check ? with_guard(e, guard) : e; }

  Stmt checked_store(const Store& write) {
    Store result{{}, reads_(write.values)};
    for (const Expr& target : write.targets) {
      const Expr access = with_operands(target, reads_(target->operands));
      result.targets.push_back(with_guard(access, guard_inside(access, "written")));
    }
    for (size_t k = 0; k < write.targets.size(); ++k) {
      const auto flags = written_.find(buffer_of(write.targets[k]));
      if (flags == written_.end()) continue;
      result.targets.push_back(load(flags->second, offset_of(result.targets[k]), guard_of(result.targets[k])));
      result.values.push_back(boolean(true));
    }
    return result;
  }

  std::unordered_map<BufferRef, BufferRef> written_;
  Rewriter reads_{
      [this](const Expr& original, const Expr& e) { return original->op == Op::load ? checked_load(e) : e; },
      [](const Expr& e) { return !e->has_data; }};
};

}  // namespace

Stmt check_accesses(const Stmt& root) { return AccessChecker().checked(root); }

}  // namespace taut::detail
