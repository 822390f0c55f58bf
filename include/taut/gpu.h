// What only CUDA GPUs have. docs/gpu.md shows it at work.
#pragma once

#include <taut/accelerator.h>

#include <cstdint>

namespace taut::detail {
struct StreamData;
}

#pragma GCC visibility push(default)
namespace taut {

/// A queue of one GPU, whose work runs in order while the CPU goes on.
class Stream : public detail::Handle<const detail::StreamData> {
 public:
  using Handle::Handle;

  /// A new one, on the GPU of that number.
  static Stream create(int gpu = 0, Location where = Location::current());
  /// A `CUstream` of another library, which must outlive the arrays that are made on it. Null is the default stream.
  static Stream wrap(void* handle, int gpu = 0, Location where = Location::current());

  /// Its `CUstream`.
  void* handle() const;
  int gpu() const;

  /// Returns once all its work so far is done.
  void wait(Location where = Location::current()) const;
  /// Has its later work wait for all of another stream's work so far.
  void follow(const Stream& other, Location where = Location::current()) const;
};

/// While one lives, this thread's kernels, copies and new device arrays use a stream, in place of the default one.
class OnStream {
 public:
  explicit OnStream(const Stream& stream);
  OnStream(const OnStream&) = delete;
  OnStream& operator=(const OnStream&) = delete;
  ~OnStream();

 private:
  Stream stream_;
  const Stream* outer_;
};

/// For `Stage::tensorize`: one warp multiplies a tile of 16 x 16 by one of 16 x 8. The factors are f16 or bf16 under
/// `relaxed_mul`. For i8 the depth is 32, and the factors are cast to i32.
Intrinsic tensor_core(DType factors, Location where = Location::current());

/// How well warps use memory, as the simulated device counts it.
struct AccessCounts {
  /// The sectors of 32 bytes that they load from global memory, and the fewest that could hold the same bytes.
  int64_t loaded_sectors = 0, least_loaded_sectors = 0;
  /// Likewise for their stores.
  int64_t stored_sectors = 0, least_stored_sectors = 0;
  /// Their accesses to shared memory, and the extra turns that those take because threads meet in a bank.
  int64_t shared_accesses = 0, bank_conflicts = 0;
};

}  // namespace taut
#pragma GCC visibility pop
