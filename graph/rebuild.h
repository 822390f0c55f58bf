// Tensors never change, so a pass makes a new one wherever an input of an operator has changed. To put y in the place
// of exp(x) is to copy all that follows it:
//
//   x -> exp -> relu -> add    becomes    y -> relu' -> add'
#pragma once

#include <taut/graph.h>

#include <functional>
#include <unordered_map>
#include <vector>

#include "te/tensor/definition.h"
#include "te/tensor/operation.h"

namespace taut::detail {

using TensorMap = std::unordered_map<Tensor, Tensor>;

// What each of the tensors maps to, or else itself.
std::vector<Tensor> mapped(std::vector<Tensor> tensors, const TensorMap& map);

// Copies operators stage by stage, so that a user's own need no more than the library's. The results of one
// operator go on sharing their stages.
class Rebuilder {
 public:
  // The same operator on inputs of the same shapes. One of another type is converted where it is read.
  Tensor with_inputs(const Tensor& tensor, const std::vector<Tensor>& inputs);

 private:
  Tensor with_sources(const Tensor& stage, const TensorMap& changed);

  // The latest copy of a stage, and what it was made for.
  struct Copy {
    std::vector<Tensor> sources;
    Tensor stage;
  };
  std::unordered_map<Tensor, Copy> copies_;  // By the first result of the original.
};

// A new stage in the place of `stage`, and by default of its shape. Its types follow from the formula.
Tensor redefined(const Tensor& stage, const std::string& name, Formula formula, Operations operations,
                 const std::optional<Tuple>& other_shape = {});

// Copies of the operations, each after `change`.
Operations edited(const Operations& operations, const std::function<void(TypedOperation&)>& change);

// Calls `make`, and gives its result the name of the tensor that it stands for, since errors quote that name.
Tensor named_after(const Tensor& original, const std::function<Tensor()>& make);

// Gives what is to stand for a tensor, whose inputs have been replaced by `inputs`.
using ReplaceTensor = std::function<Tensor(const Tensor& original, const std::vector<Tensor>& inputs)>;
// Calls `replace` on each tensor of a graph, producers first, and gives the new outputs.
std::vector<Tensor> map_graph(const std::vector<Tensor>& outputs, const ReplaceTensor& replace);

// What stands for each output. One that has become an input, or another output, is copied: a kernel must write it.
std::vector<Tensor> new_outputs(const std::vector<Tensor>& outputs, const TensorMap& replacements);

}  // namespace taut::detail
