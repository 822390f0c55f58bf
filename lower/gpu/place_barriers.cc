// The threads of a block go through its statements each at their own pace. So a barrier must part two statements that
// touch the same memory, if one of them writes it. In a loop, the end of the body comes before its start:
//
//   for k:                                          for k:
//     threads: s[t] = a[k, t]          becomes        barrier;  threads: s[t] = a[k, t]
//     threads: sum += s[63 - t]                       barrier;  threads: sum += s[63 - t]
//
// Each barrier comes as late as it can. It stands outside the loops over threads, where all threads take one path.
#include "lower/gpu/passes.h"

namespace taut::detail {
namespace {

// One use of a buffer that several threads can see.
struct Touch {
  BufferRef buffer;
  bool writes = false;
  bool is_first_threads = false;  // No other thread takes part.
  bool is_early = false;          // It has happened only after a wait.

  bool operator==(const Touch&) const = default;
};
using Touches = std::vector<Touch>;

void add_touches(Touches& touches, const Touches& more) {
  std::ranges::copy_if(more, std::back_inserter(touches),
                       [&](const Touch& touch) { return std::ranges::count(touches, touch) == 0; });
}

bool overlap(const Buffer& a, const Buffer& b) {
  if (a.memory != Memory::shared || b.memory != Memory::shared) return &a == &b;
  return a.shared_offset < b.shared_offset + constant_bytes(b) && b.shared_offset < a.shared_offset + constant_bytes(a);
}

bool conflict(const Touch& earlier, const Touch& later) {
  const bool is_one_threads = earlier.is_first_threads && later.is_first_threads && earlier.buffer == later.buffer;
  return !earlier.is_early && !is_one_threads && (earlier.writes || later.writes) &&
         overlap(*earlier.buffer, *later.buffer);
}

bool has_early_store(const Stmt& stmt) {
  const auto* write = stmt.as<Store>();
  return write ? write->mode == Store::Mode::early : std::ranges::any_of(children_of(stmt), has_early_store);
}

const For* as_threads(const Stmt& stmt) {
  return stmt.as<For>() && stmt.as<For>()->kind == LoopKind::gpu_threads ? stmt.as<For>() : nullptr;
}

bool is_sync(const Stmt& stmt, Sync::Kind kind) { return stmt.as<Sync>() && stmt.as<Sync>()->kind == kind; }

class BarrierPlacer {
 public:
  explicit BarrierPlacer(const Stmt& launch) {
    visit(launch, [&](const Stmt& stmt) {
      if (!as_threads(stmt) || !has_early_store(stmt)) return;
      for (const BufferRef& ring : effects_of(stmt).writes) add_touches(waited_for_, {{ring, true}});
    });
  }

  // `pending` has what threads may have touched since the last barrier. Barriers that are there already stay.
  Stmt placed(const Stmt& stmt, Touches& pending) const {
    if (stmt.empty()) return stmt;
    if (is_sync(stmt, Sync::Kind::barrier)) pending.clear();
    if (is_sync(stmt, Sync::Kind::wait)) add_touches(pending, waited_for_);
    if (stmt.as<Sync>()) return stmt;
    if (stmt.as<Block>() || stmt.as<Produce>()) return in_order(stmt, pending);

    // A statement that needs no barrier inside gets its own in front, where each iteration does not pay for it.
    if (!as_threads(stmt)) {
      Touches inside;
      const Stmt alone = in_control(stmt, inside);
      if (!alone.same_as(stmt) || has_barrier_or_wait(stmt)) {
        const Stmt before = barrier_for(own_reads(stmt), pending);
        return block({before, in_control(alone, pending)});
      }
    }
    return block({barrier_for(touches_in(stmt), pending), stmt});
  }

 private:
  static bool has_barrier_or_wait(const Stmt& stmt) {
    if (stmt.as<Sync>()) return !is_sync(stmt, Sync::Kind::commit);
    return effects_of(stmt).meets_threads && std::ranges::any_of(children_of(stmt), has_barrier_or_wait);
  }

  // All threads evaluate the conditions and the bounds round the loops over threads.
  static Touches own_reads(const Stmt& stmt) {
    Touches touches;
    for (const Expr& load : find_all(expressions_of(stmt), Op::load)) add_touches(touches, {{buffer_of(load)}});
    return touches;
  }

  static Touches touches_in(const Stmt& stmt) {
    const For* threads = as_threads(stmt);
    Touches touches = own_reads(stmt);
    if (!threads) {
      for (const Stmt& child : children_of(stmt)) add_touches(touches, touches_in(child));
      return touches;
    }
    const bool is_alone = threads->end->payload == 1;
    for (const BufferRef& buffer : effects_of(stmt).reads) touches.push_back({buffer, false, is_alone});
    const bool is_early = has_early_store(stmt);
    for (const BufferRef& buffer : effects_of(stmt).writes) touches.push_back({buffer, true, is_alone, is_early});
    std::erase_if(touches, [](const Touch& touch) { return touch.buffer->memory == Memory::local; });
    return touches;
  }

  static Stmt barrier_for(const Touches& next, Touches& pending) {
    const bool is_needed = std::ranges::find_first_of(pending, next, conflict) != pending.end();
    if (is_needed) pending.clear();
    add_touches(pending, next);
    return is_needed ? Stmt(Sync{Sync::Kind::barrier}) : Stmt();
  }

  Stmt in_order(const Stmt& stmt, Touches& pending) const {
    return map_children(stmt, [&](const Stmt& child) { return placed(child, pending); });
  }

  // Any child may run, or none. That of a loop may run again.
  Stmt in_control(const Stmt& stmt, Touches& pending) const {
    add_touches(pending, own_reads(stmt));
    const Touches before = pending;
    const auto* loop = stmt.as<For>();
    if (loop && Facts().proves(loop->begin < loop->end)) pending.clear();
    return map_children(stmt, [&](const Stmt& child) {
      Touches after = before;
      const auto once = [&](const Stmt& body) {
        const Stmt with_barriers = placed(body, after);
        const Stmt tested = stmt.as<Rounds>() ? barrier_for(own_reads(stmt), after) : Stmt();
        return tested.empty() ? with_barriers : block({with_barriers, tested});
      };
      Stmt result = once(child);
      if (loop || stmt.as<Rounds>()) {
        add_touches(after, before);
        result = once(result);
      }
      add_touches(pending, after);
      return result;
    });
  }

  Touches waited_for_;
};

}  // namespace

Stmt place_barriers(const Stmt& root) {
  const auto* blocks = root.as<For>();
  if (!blocks || blocks->kind != LoopKind::gpu_blocks) return map_children(root, place_barriers);
  Touches pending;
  return blocks->around(BarrierPlacer(root).placed(blocks->body, pending));
}

}  // namespace taut::detail
