// Random reads under random loops, with all that it takes to enumerate them without the compiler.
#pragma once

#include <taut/taut.h>

#include <cstdint>
#include <string>
#include <vector>

#include "tests/support/reference.h"

namespace taut::test {

struct Read {
  std::vector<Expr> indices;
  Expr when = true;
};

// A stage that adds up reads of its source, over its windows.
struct Reader {
  Tensor tensor, source;
  std::vector<Expr> axes;  // The tensor's, and then the windows'.
  std::vector<int64_t> extents;
  std::vector<Read> reads;
};

// One loop of the last reader.
struct ModelLoop {
  Axis axis;
  int64_t extent;
  Expr value;  // Over the reader's axes.
  bool reduces;
};

struct RegionCase {
  std::vector<Reader> readers;  // The output first. Each reads the next, and all sources are computed at one loop.
  std::vector<ModelLoop> loops;
  size_t outer = 0;  // The number of loops round the sources.
  Schedule schedule;
  std::vector<Tensor> arguments;
  Given given;  // Has the indices of each gather.
};

enum class Reads : uint8_t {
  one,
  several,  // A reader has two or three reads, each with its own guard, or there is a chain of readers, or both.
};

RegionCase random_region_case(uint64_t seed, Reads reads);

}  // namespace taut::test
