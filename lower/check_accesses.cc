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
    if (!children_of(own).empty()) return map_children(own, [&](const Stmt& child) { return checked(child); });
    // Any other statement that writes, such as the call of an extern stage, writes whole buffers.
    std::vector<Stmt> parts{own};
    for (const BufferRef& buffer : effects_of(own).writes) parts.push_back(set_flags(buffer, true));
    return block(std::move(parts));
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
      before[lifetime.first].push_back(set_flags(buffer, false));
    }
    std::vector<Stmt> statements;
    for (size_t k = 0; k < before.size(); ++k) {
      statements.insert(statements.end(), {block(before[k]), checked(list.statements[k])});
    }
    return block(std::move(statements), std::move(buffers));
  }

  Stmt set_flags(const BufferRef& buffer, bool value) const {
    const auto flags = written_.find(buffer);
    if (flags == written_.end()) return {};
    const Expr element = new_variable("element");
    return for_loop(element, integer(0), buffer->elements, LoopKind::serial,
                    store(load(flags->second, element), boolean(value)));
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
