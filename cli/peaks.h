// The most that this machine can do, as small kernels measure it.
#pragma once

#include <functional>

namespace taut::cli {

struct Peaks {
  double operations_per_second;  // On f32, where a multiply-add is two.
  double bytes_per_second;       // Read from an array that no cache holds.
};

Peaks measure_peaks(int threads);

double seconds_of(const std::function<void()>& action);

}  // namespace taut::cli
