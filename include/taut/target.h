// What a kernel is compiled for. Lowering, code generation and `auto_schedule` all read the same description.
#pragma once

#include <taut/dtype.h>
#include <taut/error.h>

#include <cstdint>
#include <string>
#include <string_view>

#pragma GCC visibility push(default)
namespace taut {

/// The kind of processor that runs a kernel's loops.
enum class Device : uint8_t {
  cpu,
  cuda,
  simulated,  ///< The program of a CUDA GPU, run on the CPU and its arrays, with every access checked.
};

/// The instructions that change which code is best.
struct Instructions {
  /// A multiply and an add that round once.
  bool fma = false;
  /// A gather of 4- and 8-byte elements that is faster than a load for each lane.
  bool gather = false;
  /// In bytes. Masked loads and stores of narrower elements are emulated.
  int64_t narrowest_masked_element = 16;
  /// Adds four products of 8-bit integers to each 32-bit lane, as x86's VNNI and Arm's `sdot` do.
  bool dot_8bit = false;
  /// Adds up two products of 16-bit integers in each 32-bit lane, as x86's `pmaddwd` does.
  bool dot_16bit = false;
  /// Adds two products of bf16 to each f32 lane, as `vdpbf16ps` and `bfdot` do. Only `relaxed_mul` allows it.
  bool dot_bf16 = false;
};

/// The data caches, in bytes. For a CPU other than this one they are typical values.
struct Caches {
  int64_t line_bytes = 64;
  int64_t l1_bytes = int64_t{32} << 10;
  int64_t l2_bytes = int64_t{512} << 10;
  /// Other cores share it.
  int64_t l3_bytes = int64_t{16} << 20;
};

/// A CPU, as `find_target` describes it.
struct Target {
  /// As given to `find_target`, and as `BuildOptions::cpu` takes it.
  std::string cpu = {};
  /// The width of a vector register: 64 with AVX-512, 32 with AVX2, and otherwise 16.
  int64_t vector_bytes = 16;
  /// How many of them there are. A tile of accumulators must leave a few for its operands.
  int64_t vector_registers = 16;
  Instructions instructions = {};
  Caches caches = {};
  Device device = Device::cpu;

  /// The elements that fill one vector register.
  int64_t lanes(DType type) const { return vector_bytes / byte_size(type); }
};

/// The CPU that LLVM knows by this name, such as "haswell" or "cortex-a72", or the oldest one of a triple, such as
/// "aarch64-linux-gnu". By default this one.
Target find_target(std::string_view cpu = {}, Location where = Location::current());

}  // namespace taut
#pragma GCC visibility pop
