// The ExternFunction of a windowed stage. It has a name so that pickle can find the user's function in it.
#pragma once

#include <taut/windowed_stage.h>

#include <span>
#include <utility>

namespace taut::detail {

struct OnWindows {
  WindowFunction function;

  // Takes the origins out of the last input.
  void operator()(const std::vector<Array>& inputs, const std::vector<Array>& outputs) const {
    const int64_t* origin = inputs.back().values<const int64_t>().data();
    const auto windows_of = [&](std::span<const Array> arrays) {
      std::vector<TensorWindow> windows;
      for (const Array& array : arrays) {
        const int64_t* first = std::exchange(origin, origin + array.shape().size());
        windows.push_back({array, {first, origin}});
      }
      return windows;
    };
    const std::vector<TensorWindow> sources = windows_of(std::span(inputs).first(inputs.size() - 1));
    function(sources, windows_of(outputs));
  }
};

}  // namespace taut::detail
