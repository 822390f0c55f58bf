// Lowering, compiling and running.
#pragma once

#include <taut/array.h>
#include <taut/bounds.h>
#include <taut/schedule.h>

#include <array>
#include <concepts>
#include <cstdint>
#include <iosfwd>
#include <span>
#include <string>
#include <vector>

#pragma GCC visibility push(default)
namespace taut {

/// For `lower` and `build`.
struct BuildOptions {
  /// Checks every access to every buffer, traps reads of unwritten elements, and keeps a profile.
  bool checked = false;
  /// Never fuses a multiply with an add.
  bool strict_floats = false;
  /// LLVM's name of the CPU to compile for, such as "x86-64" or "haswell". By default this one.
  std::string cpu = {};
  /// As for `infer_bound`.
  BoundOptions bounds = {};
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

/// Compiled code, which lives as long as some copy of its Kernel. Many threads may call it at once.
class Kernel : public detail::Handle<const detail::CompiledKernel> {
 public:
  using Handle::Handle;

  /// Runs on arrays in the order of the arguments given to `build`.
  template <std::same_as<Array>... Rest>
  void operator()(detail::Located<Array> first, const Rest&... rest) const {
    call(std::array<const Array*, 1 + sizeof...(rest)>{&first.value, &rest...}, first.where);
  }
  void operator()(Location where = Location::current()) const { call({}, where); }
  /// The same, with the arrays in a vector.
  void run(const std::vector<Array>& arrays, Location where = Location::current()) const;

  /// The code, as text.
  std::string llvm_ir() const;
  std::string assembly() const;
  /// One entry per stage that is not inlined, producers first. Needs `{.checked = true}`.
  std::vector<StageProfile> profile(Location where = Location::current()) const;

 private:
  void call(std::span<const Array* const> arrays, Location where) const;
};

/// Lowers a schedule and compiles it.
Kernel build(const Schedule& schedule, const std::vector<Tensor>& arguments, const BuildOptions& options = {},
             Location where = Location::current());

}  // namespace taut
#pragma GCC visibility pop
