// No schedule leads to a fault, so these tests damage lowered programs, and expect the simulated device to notice.
#include "codegen/build.h"
#include "lower/program.h"
#include "lower/visit.h"
#include "tests/gpu/products.h"

namespace taut::test {
namespace {

using detail::Stmt;
using detail::StmtFunction;
using detail::Sync;

void run_damaged(const Schedule& schedule, const std::vector<Tensor>& arguments, const StmtFunction& damage,
                 uint64_t seed = 0) {
  const auto program = std::make_shared<detail::LoopProgram>(
      *lower(schedule, arguments, {.device = Device::simulated, .seed = seed}).shared());
  program->body = rewrite_bottom_up(program->body, damage);
  program->host = {};
  program->units.clear();
  program->labels.clear();
  outline_units(*program, {});
  detail::compile(Program(program)).run(arrays_for(arguments, {}));
}

bool is_sync(const Stmt& stmt, Sync::Kind kind) { return stmt.as<Sync>() && stmt.as<Sync>()->kind == kind; }

// Changes the offset of each access to a buffer.
StmtFunction moving(const std::string& buffer, const detail::ExprFunction& move) {
  return [=](const Stmt& stmt) {
    return map_expressions(stmt, [&](const Expr& root) {
      return detail::rewrite(root, [&](const Expr& e) {
        if (e->op != detail::Op::load || e->symbol->name != buffer) return e;
        return detail::with_operands(e, {detail::guard_of(e), move(detail::offset_of(e))});
      });
    });
  };
}

TEST(Simulator, TakingOutAnyBarrierOfAProductIsARace) {
  for (const bool has_rings : {false, true}) {
    const Gemm gemm(64, 64, 32);
    for (const Tensor& tile : {gemm.a_tile, gemm.b_tile}) {
      if (has_rings) gemm.s[tile].ring_buffer(2);
    }
    const int barriers = occurrences(gpu_loops_of(gemm.s, gemm.arguments()), "barrier");
    ASSERT_GT(barriers, 0);
    for (int dropped = 0; dropped < barriers; ++dropped) {
      for (const uint64_t seed : {0, 1, 2}) {
        int seen = 0;
        const auto drop = [&](const Stmt& stmt) {
          return is_sync(stmt, Sync::Kind::barrier) && seen++ == dropped ? Stmt() : stmt;
        };
        EXPECT_REFUSED(run_damaged(gemm.s, gemm.arguments(), drop, seed), "a race", ".shared[");
      }
    }
  }
}

TEST(Simulator, AnAsynchronousCopyMustBeWaitedFor) {
  const Gemm gemm(32, 32, 32);
  for (const Tensor& tile : {gemm.a_tile, gemm.b_tile}) gemm.s[tile].ring_buffer(2);
  const auto drop = [](const Stmt& stmt) { return is_sync(stmt, Sync::Kind::wait) ? Stmt() : stmt; };
  EXPECT_REFUSED(run_damaged(gemm.s, gemm.arguments(), drop), "has not been waited for");
}

TEST(Simulator, ABarrierThatSomeThreadsMissIsDivergent) {
  const Stmt barrier_of_some = for_loop(detail::new_variable("some"), detail::integer(0), detail::integer(40),
                                        detail::LoopKind::gpu_threads, Sync{Sync::Kind::barrier});
  const Tensor x = placeholder({64}, DType::f32, "x"), y = op::relu(x);
  const Schedule s({y});
  s[y].gpu_threads(y.axis(0));
  const auto add = [&](const Stmt& stmt) {
    return stmt.as<detail::For>() && stmt.as<detail::For>()->kind == detail::LoopKind::gpu_threads
               ? detail::block({stmt, barrier_of_some})
               : stmt;
  };
  EXPECT_REFUSED(run_damaged(s, {x, y}, add), "divergent barrier", "has finished");
}

class TwoStages : public ::testing::Test {
 protected:
  TwoStages() {
    for (const Tensor& stage : {middle_, y_}) {
      const auto [block, thread] = s_[stage].split(stage.axis(0), 32);
      s_[stage].gpu_blocks(block).gpu_threads(thread);
    }
  }
  void run(const StmtFunction& damage) const { run_damaged(s_, {x_, y_}, damage); }

  Tensor x_ = placeholder({128}, DType::f32, "x");
  Tensor middle_ = compute({128}, [&](const Expr& i) { return x_(i) + cast(DType::f32, i); }, "middle");
  Tensor y_ = compute({128}, [&](const Expr& i) { return middle_(i) * 2; }, "y");
  Schedule s_{y_};
};

TEST_F(TwoStages, AnOverrunNamesItsBufferAndElement) {
  EXPECT_REFUSED(run(moving("x", [](const Expr& offset) { return offset + 1; })),
                 "thread 31 of block 3 reads x[128], an overrun");
  EXPECT_REFUSED(run(moving("y", [](const Expr& offset) { return offset - 1; })), "writes y[-1], an overrun");
}

TEST_F(TwoStages, BlocksMayNotWriteOneElement) {
  EXPECT_REFUSED(run(moving("y", [](const Expr& offset) { return offset % 32; })), "a race: another block writes it");
}

TEST_F(TwoStages, WhatNoLaunchWroteMayNotBeRead) {
  const auto skip_one = [](const Stmt& stmt) {
    const auto* write = stmt.as<detail::Store>();
    if (!write || write->targets[0]->symbol->name != "middle") return stmt;
    return detail::if_then(detail::offset_of(write->targets[0]) != 77, stmt);
  };
  EXPECT_REFUSED(run(skip_one), "reads middle[77], which is unwritten");
}

TEST(Simulator, SharedMemoryStartsUnwritten) {
  const Gemm gemm(32, 32, 8);
  const auto drop_fill = [](const Stmt& stmt) {
    return stmt.as<detail::Store>() && stmt.as<detail::Store>()->targets[0]->symbol->name == "b.shared" ? Stmt() : stmt;
  };
  EXPECT_REFUSED(run_damaged(gemm.s, gemm.arguments(), drop_fill), "reads b.shared[", "which is unwritten");
}

TEST(Simulator, AVectorMustBeAligned) {
  const Gemm gemm(32, 32, 8);
  const auto shift = [](const Stmt& stmt) {
    const auto* list = stmt.as<detail::Block>();
    for (const detail::BufferRef& buffer : list ? list->buffers : std::vector<detail::BufferRef>()) {
      if (buffer->memory == detail::Memory::shared) const_cast<detail::Buffer&>(*buffer).shared_offset += 4;
    }
    return stmt;
  };
  EXPECT_REFUSED(run_damaged(gemm.s, gemm.arguments(), shift), "misaligned for 16 bytes");
}

// One block of 32 x 32 threads turns a matrix round.
AccessCounts accesses_of_transpose(std::optional<int64_t> shared_stride) {
  const Tensor x = placeholder({32, 32}, DType::f32, "x"), y = op::transpose(x, {1, 0});
  Schedule s({y});
  const auto [block, row] = s[y].split(y.axis(0), 32);
  s[y].gpu_blocks(block).gpu_threads(row).gpu_threads(y.axis(1));
  if (shared_stride) {
    const Tensor tile = s.cache_read(x, "shared", {y});
    s[tile]
        .compute_at(s[y], block)
        .storage_align(tile.axis(0), 64, *shared_stride)
        .gpu_threads(tile.axis(0))
        .gpu_threads(tile.axis(1));
  }
  const Explanation explanation = explain(s);
  EXPECT_THAT(printed(explanation), HasSubstr("bank conflicts"));
  return explanation.stage(y).accesses.value_or(AccessCounts());
}

TEST(Simulator, ExplainCountsSectorsAndBankConflicts) {
  const AccessCounts direct = accesses_of_transpose({});
  EXPECT_EQ(direct.loaded_sectors, 32 * 32);
  EXPECT_EQ(direct.least_loaded_sectors, 32 * 4);
  EXPECT_EQ(direct.stored_sectors, 32 * 4);

  const AccessCounts staged = accesses_of_transpose(32);
  EXPECT_EQ(staged.loaded_sectors, 32 * 4);
  EXPECT_EQ(staged.shared_accesses, 2 * 32);
  EXPECT_EQ(staged.bank_conflicts, 32 * 31);
  EXPECT_EQ(accesses_of_transpose(34).bank_conflicts, 32);
  EXPECT_EQ(accesses_of_transpose(33).bank_conflicts, 0);
}

}  // namespace
}  // namespace taut::test
