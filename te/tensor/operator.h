// What code that works on graphs of operators shares.
#pragma once

#include <taut/operator.h>

#include <functional>
#include <string>
#include <unordered_set>
#include <vector>

namespace taut::detail {

// All that the roots lead to, each once and after its inputs. The walk leaves out, and stops at, what is `seen`.
std::vector<Tensor> producers_first(const std::vector<Tensor>& roots,
                                    const std::function<std::vector<Tensor>(const Tensor&)>& inputs_of,
                                    std::unordered_set<Tensor> seen = {});

// "f32(2, n)"
std::string type_text(const Tensor& tensor);

}  // namespace taut::detail
