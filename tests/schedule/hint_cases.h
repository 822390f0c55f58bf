// Schedules that are refused with a hint, each beside the same schedule with that hint followed.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tests/support/testing.h"

namespace taut::test {

// B = A + 1; C = B B; D copies C. A case that needs another graph gives `s` a new schedule.
struct HintGraph {
  Tensor a = placeholder({8, 8}, DType::f32, "A");
  Tensor b = plus_one(a, "B"), c = matrix_product(b, b, "C"), d = copy_of(c, "D");
  Axis i = c.axis(0), j = c.axis(1), k = c.reduce_axis(0);
  Schedule s{d};
  std::vector<Tensor> arguments{a, d};

  // The last of them is the output.
  void start_anew(const std::vector<Tensor>& tensors) {
    arguments = tensors;
    s = Schedule({tensors.back()});
  }
};

struct HintCase {
  std::string name;
  std::string hint;  // The whole of it.
  // Gives the directives that are refused or, if `follow`, those of a user who does as the hint says.
  std::function<void(HintGraph& g, bool follow)> direct;
  Device device = Device::cpu;
};

inline std::ostream& operator<<(std::ostream& out, const HintCase& hint_case) { return out << hint_case.name; }

std::vector<HintCase> hints_on_accelerators();
std::vector<HintCase> hints_on_gpus();
std::vector<HintCase> hints_on_loops();
std::vector<HintCase> hints_on_places_and_storage();

}  // namespace taut::test
