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

// The definition of a tensor that was just made, and that nobody else has yet.
Definition& unfinished(const Tensor& tensor);

// Calls `function` with a 0 of the C++ type that an integer DType stands for.
template <class Function>
auto with_integer_type(DType type, Function function) {
  switch (type) {
    case DType::i8: return function(int8_t{});
    case DType::i16: return function(int16_t{});
    case DType::i32: return function(int32_t{});
    case DType::u8: return function(uint8_t{});
    case DType::u16: return function(uint16_t{});
    case DType::u32: return function(uint32_t{});
    case DType::u64: return function(uint64_t{});
    default: return function(int64_t{});
  }
}

// "f32(2, n)"
std::string type_text(const Tensor& tensor);

}  // namespace taut::detail
