// An accelerator's own instructions and copy engines, which a schedule can hand work to. See docs/accelerators.md.
#pragma once

#include <taut/tensor.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace taut::detail {
struct CopyEngineData;
struct CopySimulation;
struct IntrinsicData;
}  // namespace taut::detail

#pragma GCC visibility push(default)
namespace taut {

/// A strided part of a buffer. It is valid only during the call that it is given to.
struct BufferWindow {
  void* data;  ///< The element whose indices are all 0.
  DType dtype;
  std::span<const int64_t> extents;
  std::span<const int64_t> strides;  ///< In elements. One may be 0 or negative.

  /// The element at these indices, one per axis. Neither they nor `T` are checked.
  template <class T, class... Index>
  T& at(Index... index) const {
    int64_t offset = 0;
    [[maybe_unused]] size_t axis = 0;
    ((offset += static_cast<int64_t>(index) * strides[axis++]), ...);
    return static_cast<T*>(data)[offset];
  }
};

/// Computes one tile. For a reduction, `output` holds the state so far, and the function takes its values into that.
using IntrinsicFunction = std::function<void(const std::vector<BufferWindow>& inputs, const BufferWindow& output)>;

/// For an Intrinsic.
struct IntrinsicOptions {
  /// How far a checked build lets a float differ from the definition's, as a share of the largest one in the tile. By
  /// default 1e-12 for f64, 1e-5 for f32, and 1e-2 for f16 and bf16. Integers must always be equal.
  std::optional<double> tolerance = {};
};

/// An instruction that computes a whole tile, for `Stage::tensorize`.
class Intrinsic : public detail::Handle<const detail::IntrinsicData> {
 public:
  using Handle::Handle;
  /// `definition` says what it computes from `inputs`, which are placeholders. All shapes are constant.
  Intrinsic(const Tensor& definition, const std::vector<Tensor>& inputs, IntrinsicFunction function,
            const IntrinsicOptions& options = {}, Location where = Location::current());

  /// That of its definition.
  const std::string& name() const;
};

/// One descriptor for a copy engine: a burst of adjacent elements, repeated by each level.
struct Transfer {
  struct Level {
    int64_t count;
    int64_t source_stride, destination_stride;  ///< In elements. That of the source may be 0 or negative.
  };

  const void* source = nullptr;
  void* destination = nullptr;
  int64_t element_bytes = 1;
  int64_t burst_elements = 1;
  std::vector<Level> levels = {};  ///< Outermost first. With none there is one burst.
};

/// For a CopyEngine.
struct CopyEngineOptions {
  /// The most levels that one Transfer may have.
  int max_levels = 1;
};

/// Copies memory while the kernel goes on, as DMA does, for `Stage::copy_with`.
class CopyEngine : public detail::Handle<const detail::CopyEngineData> {
 public:
  CopyEngine() = default;
  /// `start` begins a transfer and gives a ticket for it. `wait` returns once that transfer is complete.
  CopyEngine(std::string name, std::function<int64_t(const Transfer&)> start, std::function<void(int64_t ticket)> wait,
             const CopyEngineOptions& options = {}, Location where = Location::current());

  const std::string& name() const;

  /// Calls the two functions, as a kernel does.
  int64_t start(const Transfer& transfer) const;
  void wait(int64_t ticket) const;
};

/// An engine for tests. Its transfers complete late and out of order, and it throws if one is disturbed before its
/// wait. Copies of it share their state.
class SimulatedCopyEngine : public CopyEngine {
 public:
  explicit SimulatedCopyEngine(std::string name = "simulated", const CopyEngineOptions& options = {},
                               Location where = Location::current());

  /// All that were started, in order.
  std::vector<Transfer> transfers() const;
  /// How many have been started and not waited for, and the most that ever were.
  int64_t in_flight() const;
  int64_t most_in_flight() const;

 private:
  SimulatedCopyEngine(const std::shared_ptr<detail::CopySimulation>& simulation, std::string name,
                      const CopyEngineOptions& options, Location where);

  std::shared_ptr<detail::CopySimulation> simulation_;
};

}  // namespace taut
#pragma GCC visibility pop
