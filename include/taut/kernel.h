// Lowering, compiling and running.
#pragma once

#include <taut/array.h>
#include <taut/bounds.h>
#include <taut/gpu.h>
#include <taut/schedule.h>

#include <array>
#include <concepts>
#include <cstdint>
#include <iosfwd>
#include <span>
#include <string>
#include <variant>
#include <vector>

#pragma GCC visibility push(default)
namespace taut {

/// An output that lies in the memory of an input, and updates it or appends to it.
struct InPlace {
  Tensor input = {};
  Tensor output = {};
};

/// For `lower` and `build`.
struct BuildOptions {
  /// Checks every access to every buffer, traps reads of unwritten elements, and keeps a profile.
  bool checked = false;
  /// Never fuses a multiply with an add.
  bool strict_floats = false;
  /// LLVM's name of the CPU to compile for, such as "x86-64" or "haswell". By default this one, which is "native".
  std::string cpu = {};
  /// As for `infer_bound`.
  BoundOptions bounds = {};
  /// Each is refused unless it is proved to give the same values as separate arrays do.
  std::vector<InPlace> in_place = {};
  /// The most threads that the build and each call may use. By default all that `TAUT_NUM_THREADS` allows.
  int threads = 0;
  /// Times the stages at root, at next to no cost, and tells `perf` the names of their code.
  bool profiled = false;
  /// Takes machine code from the cache on disk, and adds to that. `TAUT_CACHE_DIR` says where it is.
  bool cached = false;
  /// What runs the loops. A kernel for `cuda` needs no GPU until it is called.
  Device device = Device::cpu;
  /// The oldest architecture that a kernel for a GPU is to run on, such as "sm_90". By default "sm_80".
  std::string gpu = {};
  /// Decides the order in which the simulated device runs blocks and threads.
  uint64_t seed = 0;
};

/// The loops that a schedule lowers to.
class Program : public detail::Handle<const detail::LoopProgram> {
 public:
  using Handle::Handle;
};

/// Prints the loops like code.
std::ostream& operator<<(std::ostream& out, const Program& program);

/// Writes a schedule out as loops. `arguments` lists every input and output, in the order that the kernel takes them.
Program lower(const Schedule& schedule, const std::vector<Tensor>& arguments, const BuildOptions& options = {},
              Location where = Location::current());

/// What one stage did in all the calls of a checked kernel so far.
struct StageProfile {
  std::string name = {};
  /// The elements that it computed.
  int64_t evaluations = 0;
  /// Includes the stages that are computed inside it.
  double seconds = 0;
};

/// What a stage at root, with those inside it, did in all the calls of a profiled kernel so far.
struct StageTime {
  std::string name = {};
  /// Where it was defined, such as a model's node. If reductions are computed inside it, where the first of them was.
  Location place = {};
  double seconds = 0;
  /// Its arithmetic. A multiply-add counts as two.
  int64_t operations = 0;
  /// What it took from other stages and gave to them. Each byte counts once a call.
  int64_t bytes = 0;
  /// All 0, but on the simulated device.
  AccessCounts accesses = {};
};

namespace detail {

// An Array, or a plain number for an input of shape {}.
struct CallArgument {
  using Number = std::variant<int64_t, uint64_t, double>;

  CallArgument(const Array& array, Location where = Location::current()) : array(&array), where(where) {}
  template <class T>
    requires std::is_arithmetic_v<T>
  CallArgument(T value, Location where = Location::current())
      : number(static_cast<std::conditional_t<std::is_floating_point_v<T>, double,
                                              std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>>>(value)),
        where(where) {}

  const Array* array = nullptr;
  Number number = {};
  Location where;
};

}  // namespace detail

/// Compiled code, which lives as long as some copy of its Kernel. Many threads may call it at once.
class Kernel : public detail::Handle<const detail::CompiledKernel> {
 public:
  using Handle::Handle;

  /// Runs on arrays in the order of the arguments given to `build`. A plain number will do for an input of shape {}.
  template <class... Rest>
    requires((std::same_as<Rest, Array> || std::is_arithmetic_v<Rest>) && ...)
  void operator()(const detail::CallArgument& first, const Rest&... rest) const {
    if constexpr ((std::same_as<Rest, Array> && ...)) {
      if (first.array) return call(std::array<const Array*, 1 + sizeof...(rest)>{first.array, &rest...}, first.where);
    }
    call_with_numbers(std::array<detail::CallArgument, 1 + sizeof...(rest)>{first, rest...}, first.where);
  }
  void operator()(Location where = Location::current()) const { call({}, where); }
  /// The same, with the arrays in a vector.
  void run(const std::vector<Array>& arrays, Location where = Location::current()) const;

  /// The shape of each output, for inputs of these shapes. Both lists are in the order of the arguments.
  std::vector<std::vector<int64_t>> output_shapes(const std::vector<std::vector<int64_t>>& input_shapes,
                                                  Location where = Location::current()) const;

  /// The code for dense arrays, as text. That of a GPU is PTX.
  std::string llvm_ir() const;
  std::string assembly() const;
  /// One entry per stage that is not inlined, producers first. Needs `{.checked = true}`.
  std::vector<StageProfile> profile(Location where = Location::current()) const;
  /// One entry per stage at root, in the order in which they run. Needs `{.profiled = true}`.
  std::vector<StageTime> stage_times(Location where = Location::current()) const;

 private:
  void call(std::span<const Array* const> arrays, Location where) const;
  void call_with_numbers(std::span<const detail::CallArgument> arguments, Location where) const;
};

/// Lowers a schedule and compiles it.
Kernel build(const Schedule& schedule, const std::vector<Tensor>& arguments, const BuildOptions& options = {},
             Location where = Location::current());

}  // namespace taut
#pragma GCC visibility pop
