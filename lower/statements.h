// Writes a plan out as statements.
#pragma once

#include <map>
#include <vector>

#include "lower/buffer_map.h"
#include "lower/program.h"
#include "lower/rings.h"
#include "lower/visit.h"

namespace taut::detail {

class StatementBuilder {
 public:
  // Appends the stages to `program.stages`, and later what it calls to `program.routines`.
  StatementBuilder(const Plan& plan, const BufferMap& buffers, LoopProgram& program);

  const Target& target() const { return target_; }
  const BufferMap& buffers() const { return buffers_; }
  Stmt whole_program() const { return at_level({}, {}); }

  // A nest's loops from `first` up to `end` round a body, with their guards and the stages attached to them.
  Stmt loops(const Nest& nest, size_t first, size_t end, Stmt body) const;
  // Of those from `first` on, the ones that do not reduce, with their guards alone.
  Stmt spatial_loops(const Nest& nest, size_t first, Stmt body) const;
  // Likewise for those that `is_wanted` picks.
  Stmt some_loops(const Nest& nest, const std::function<bool(size_t position)>& is_wanted, Stmt body) const;

  // The current element in each of the stage's buffers.
  std::vector<Expr> elements(const Nest& nest) const;
  std::vector<Expr> values(const Nest& nest) const { return buffers_.in_body(nest, nest.values); }
  std::vector<Expr> initial_state(const Nest& nest) const;
  Stmt write_results(const Nest& nest, std::vector<Expr> results) const;
  // In a checked program, counts one element of the stage.
  Stmt count(const Nest& nest) const;

  Stmt call(Routine routine, std::vector<StridedWindow> inputs, std::vector<StridedWindow> outputs,
            CallRoutine::Timing timing = CallRoutine::Timing::writes) const;
  // The loops from `first` inwards as a call of the stage's intrinsic. `target` is an iteration's result or state.
  Stmt intrinsic_call(const Nest& nest, size_t first, const Expr& target) const;

 private:
  // The stages attached at a level, and then the rest of that loop's body.
  Stmt at_level(const LoopLevel& level, const Stmt& rest) const;
  std::vector<BodyPart> parts_at(const LoopLevel& level, const Stmt& rest) const;
  enum class Stored : uint8_t { in_rings, singly };
  std::vector<BufferRef> buffers_at(const LoopLevel& level, Stored how) const;
  Stmt loop_at(const Nest& nest, size_t depth, const Stmt& rest) const;

  // A stage that an engine fills is started in one place, and waited for in another.
  struct Transfers {
    Stmt start, wait = {};
  };
  Transfers produce(const Realization& realization) const;
  Transfers transfers(const Nest& nest) const;
  Stmt nest_body(const Nest& nest) const;
  Stmt rounds(const Nest& nest) const;
  Stmt call_extern(const Realization& realization, std::vector<StridedWindow> inputs,
                   std::vector<StridedWindow> outputs) const;
  Stmt call_on_whole_arrays(const Realization& realization) const;
  Stmt call_on_windows(const Nest& nest) const;
  Stmt with_prefetches(const Nest& nest, const Loop& loop, Stmt body) const;
  // The body, under the nest's guards at this depth.
  enum class Guards : uint8_t { all, spatial };
  Stmt guarded(const Nest& nest, size_t depth, Guards which, Stmt body) const;

  // The stages that are computed, and those that are stored, at one loop level. Producers come first.
  struct Attached {
    std::vector<const Realization*> computed, stored;
  };

  const Plan& plan_;
  const BufferMap& buffers_;
  const Target& target_;
  bool is_checked_;
  std::vector<Routine>& routines_;
  std::map<std::pair<const Nest*, size_t>, Attached> attached_;
  std::unordered_map<const StageData*, int> numbers_;
};

// The position of the loop that `tensorize` names.
std::optional<size_t> tensorized_loop(const Nest& nest);

// The nests that have a state: its first value, its updates, and the results.
Stmt lower_reduction(const Nest& nest, const StatementBuilder& builder);
Stmt lower_scan(const Nest& nest, const StatementBuilder& builder);

}  // namespace taut::detail
