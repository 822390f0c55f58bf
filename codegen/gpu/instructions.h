// The instructions that only a GPU has, by the names of LLVM's intrinsics. The simulated device replaces each.
#pragma once

#include <llvm/Config/llvm-config.h>

#include <array>
#include <string_view>

#include "codegen/builder.h"
#include "runtime/simulator/abi.h"

namespace taut::detail::nvvm {

inline constexpr unsigned global_space = 1, shared_space = 3;

inline constexpr std::string_view thread_number = "llvm.nvvm.read.ptx.sreg.tid.x";
inline constexpr std::string_view block_number = "llvm.nvvm.read.ptx.sreg.ctaid.x";

// The size follows the name of a copy. Those of 16 bytes may pass the first cache by.
inline constexpr std::string_view copy = "llvm.nvvm.cp.async.ca.shared.global.";
inline constexpr std::string_view wide_copy = "llvm.nvvm.cp.async.cg.shared.global.";
inline constexpr std::string_view commit = "llvm.nvvm.cp.async.commit.group";
inline constexpr std::string_view wait = "llvm.nvvm.cp.async.wait.group";

inline constexpr bool barriers_have_numbers = LLVM_VERSION_MAJOR >= 21;

// Those at which threads meet.
inline constexpr auto meetings = std::to_array<std::pair<ThreadStop, std::string_view>>({
    {ThreadStop::barrier, barriers_have_numbers ? "llvm.nvvm.barrier.cta.sync.aligned.all" : "llvm.nvvm.barrier0"},
    {ThreadStop::shuffle_down, "llvm.nvvm.shfl.sync.down.i32"},
    {ThreadStop::load_2_matrices, "llvm.nvvm.ldmatrix.sync.aligned.m8n8.x2.b16.p3"},
    {ThreadStop::load_4_matrices, "llvm.nvvm.ldmatrix.sync.aligned.m8n8.x4.b16.p3"},
    {ThreadStop::load_2_transposed_matrices, "llvm.nvvm.ldmatrix.sync.aligned.m8n8.x2.trans.b16.p3"},
    {ThreadStop::load_4_transposed_matrices, "llvm.nvvm.ldmatrix.sync.aligned.m8n8.x4.trans.b16.p3"},
    {ThreadStop::multiply_f16, "llvm.nvvm.mma.m16n8k16.row.col.f32.f32"},
    {ThreadStop::multiply_bf16, "llvm.nvvm.mma.m16n8k16.row.col.bf16"},
    {ThreadStop::multiply_i8, "llvm.nvvm.mma.m16n8k32.row.col.s8"},
});

inline llvm::CallInst* call(Builder& b, std::string_view name, llvm::Type* result, const Values& arguments = {}) {
  return b.call_c(std::string(name), result, arguments);
}

inline llvm::CallInst* meet(Builder& b, ThreadStop where, llvm::Type* result, const Values& arguments = {}) {
  const auto is_it = [&](const auto& meeting) { return meeting.first == where; };
  llvm::CallInst* instruction = call(b, std::ranges::find_if(meetings, is_it)->second, result, arguments);
  instruction->setConvergent();
  return instruction;
}

}  // namespace taut::detail::nvvm
