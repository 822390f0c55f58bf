// A graph over arrays in chunks, as steps whose chunks each read little. Exported for Python, but not part of the API.
#pragma once

#include <taut/tensor.h>

#include <string>
#include <vector>

namespace taut::detail {

// A placeholder, the shape of its array, and that of the array's largest chunk.
struct ChunkedInput {
  Tensor tensor;
  std::vector<int64_t> shape, chunk;
};

// Tensors of one shape, with no symbolic size, that are computed chunk by chunk.
struct ChunkStep {
  std::vector<Tensor> inputs, outputs;
  std::vector<Tensor> stored;  // The placeholder that stands for each output from then on.
  std::vector<int64_t> chunk;  // A shape that reads about a chunk of each input.
  std::string obstacle = {};   // Why a chunk may need a whole axis. It may be empty.
};

struct ChunkPlan {
  std::vector<Tensor> inputs;  // A placeholder for each one given, with the shape of its array.
  std::vector<ChunkStep> steps;
  std::vector<Tensor> outputs;  // For each one asked for, one of the `inputs` or of those `stored`.
};

[[gnu::visibility("default")]] ChunkPlan plan_chunks(const std::vector<Tensor>& outputs,
                                                     const std::vector<ChunkedInput>& inputs, Location where);

}  // namespace taut::detail
