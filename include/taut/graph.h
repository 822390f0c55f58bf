// Whole graphs of operators. A graph is its outputs; a pass gives new outputs, and leaves the old ones as they are.
#pragma once

#include <taut/pattern.h>

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#pragma GCC visibility push(default)
namespace taut::graph {

/// The graph's tensors, each after its inputs. The stages inside an operator are not among them.
std::vector<Tensor> tensors(const std::vector<Tensor>& outputs);

/// One operator a line, with types and shapes.
std::string to_string(const std::vector<Tensor>& outputs);

/// Every match, producers first. Matches may overlap.
std::vector<pattern::Match> find_all(const std::vector<Tensor>& outputs, const pattern::Pattern& pattern,
                                     Location where = Location::current());

/// One rule of a rewrite.
struct Rule {
  pattern::Pattern pattern = {};
  /// A tensor of the same shape and type to stand for the match's root. The root itself, or null, declines.
  std::function<Tensor(const pattern::Match&)> replace = {};
};

/// Applies the first rule that fits, producers first, until none does. What was shared stays shared.
/// Rules that never come to rest, or that change a shape or a type, are an Error.
std::vector<Tensor> rewrite(const std::vector<Tensor>& outputs, const std::vector<Rule>& rules,
                            Location where = Location::current());

/// For `partition`.
struct PartitionOptions {
  /// Only the matches that pass this are grouped.
  std::function<bool(const pattern::Match&)> check = {};
  /// Gives the function that computes a match's root from its `inputs()`. The group becomes an extern stage.
  std::function<ExternFunction(const pattern::Match&)> offload = {};
};

/// Makes each match one operator called `name`, consumers first, so that the longest of nested matches wins.
/// A match is passed over if the rest of the graph uses a result inside it, which would then be computed twice.
std::vector<Tensor> partition(const std::vector<Tensor>& outputs, const pattern::Pattern& pattern,
                              std::string_view name, const PartitionOptions& options = {},
                              Location where = Location::current());

/// Bounds on a tensor's elements, both included. They are constants, or expressions of sizes.
struct ValueRange {
  Expr min = {};
  Expr max = {};
};

/// What can be proved of a tensor of integers or booleans. At worst it is the range of the type.
ValueRange value_range(const Tensor& tensor, Location where = Location::current());

/// Removes the operators that value ranges make needless, such as the wrap of an index that is never negative.
std::vector<Tensor> simplify_indices(const std::vector<Tensor>& outputs);

/// Makes every index tensor i32. Other integers, the inputs and the outputs keep their types. A conversion that
/// cannot be proved to fit is checked when it runs, and an indexed axis too long for i32 is an Error.
std::vector<Tensor> narrow_indices(const std::vector<Tensor>& outputs, Location where = Location::current());

/// For `optimize`.
struct OptimizeOptions {
  /// The CPU to choose for, as in `BuildOptions`. By default this one.
  std::string cpu = {};
  /// Lets an f32 convolution of 3 x 3 taps take Winograd's fewer products, which round differently.
  bool winograd = true;
  /// The device to choose for. On a GPU, products of f16 or bf16 become those of `relaxed_mul`.
  Device device = Device::cpu;
};

/// The rewrites and layouts that make a model fast under `auto_schedule`. Unlike a schedule, they may change how floats
/// round. The outputs keep their names, types and shapes.
std::vector<Tensor> optimize(const std::vector<Tensor>& outputs, const OptimizeOptions& options = {},
                             Location where = Location::current());

}  // namespace taut::graph
#pragma GCC visibility pop
