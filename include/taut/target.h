// What a schedule needs to know of a CPU to choose its tile sizes.
#pragma once

#include <taut/dtype.h>
#include <taut/error.h>

#include <cstdint>
#include <string>
#include <string_view>

#pragma GCC visibility push(default)
namespace taut {

/// A CPU, as `find_target` describes it.
struct Target {
  /// As given to `find_target`, and as `BuildOptions::cpu` takes it.
  std::string cpu = {};
  /// The width of a vector register: 64 with AVX-512, 32 with AVX2, and otherwise 16.
  int64_t vector_bytes = 16;
  /// How many of them there are. A tile of accumulators must leave a few for its operands.
  int64_t vector_registers = 16;

  /// The elements that fill one vector register.
  int64_t lanes(DType type) const { return vector_bytes / byte_size(type); }
};

/// The CPU that LLVM knows by this name, such as "haswell" or "cortex-a72", or the oldest one of a triple, such as
/// "aarch64-linux-gnu". By default this one.
Target find_target(std::string_view cpu = {}, Location where = Location::current());

}  // namespace taut
#pragma GCC visibility pop
