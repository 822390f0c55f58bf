// Tensors never change, so a pass makes a new one wherever an input of an operator has changed.
#pragma once

#include <taut/graph.h>

#include <functional>
#include <unordered_map>
#include <vector>

#include "te/tensor/definition.h"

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

  struct Copy {
    std::vector<Tensor> sources;
    Tensor stage;
  };
  std::unordered_map<Tensor, Copy> copies_;  // By the first result of the original.
};

// A new stage like `stage`, but for its name and its formula. No operator claims it yet.
Tensor restaged(const Tensor& stage, const std::string& name, Formula formula);

// Gives a tensor that was just made the name of the one that it stands for, as errors quote it.
Tensor named_after(const Tensor& original, const Tensor& fresh);

// Gives each tensor of a graph, producers first, to `step`, with what the earlier calls made of its inputs.
using Step = std::function<Tensor(const Tensor& original, const std::vector<Tensor>& inputs)>;
std::vector<Tensor> transform(const std::vector<Tensor>& outputs, const Step& step);

// What stands for each output. One that has become an input, or another output, is copied: a kernel must write it.
std::vector<Tensor> new_outputs(const std::vector<Tensor>& outputs, const TensorMap& replacements);

}  // namespace taut::detail
