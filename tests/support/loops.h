// What a lowered program looks like.
#pragma once

#include <taut/kernel.h>

#include <iosfwd>
#include <string>
#include <vector>

namespace taut::test {

// One statement that stores to a tensor.
struct Write {
  // Those around it, outermost first, as in "parallel 4, 10, vectorized 8". "?" is an extent that varies.
  std::string loops;
  bool vectorized = false;
  bool guarded = false;  // It has a mask, or stands under a condition inside its innermost loop.
  bool divides = false;  // It takes a quotient or a remainder of an index that varies in its innermost loop.
};

void PrintTo(const Write& write, std::ostream* out);

// In the order of the program.
std::vector<Write> writes_to(const Tensor& tensor, const Program& program);

}  // namespace taut::test
