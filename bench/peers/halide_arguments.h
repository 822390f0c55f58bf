// What all of Halide's pipelines share: the target, the threads and the arguments.
//
// Halide lists an array's axes innermost first. All its shapes and strides are constants here, as Taut's are.
#pragma once

#include <Halide.h>

#include "bench/peers/peers.h"

namespace peers::halide {

inline const Halide::Target& host() {
  static const Halide::Target target = Halide::get_host_target();
  return target;
}

inline int lanes() { return host().natural_vector_size<float>(); }

// Makes a loop parallel if there are several threads. Halide's pool cannot shrink, so a pipeline for one has no such
// loop.
void share(Halide::Stage stage, const Halide::Var& loop, int iterations_per_task = 1);

Halide::Buffer<> buffer_of(const taut::Array& array);

// A pipeline's arguments: the inputs, and last the output.
class Arguments {
 public:
  explicit Arguments(const Arrays& arrays);

  const Halide::ImageParam& operator[](size_t i) const { return inputs_[i]; }
  int extent(size_t i, int axis) const { return buffers_[i].dim(axis).extent(); }

  // For an autoscheduler.
  void give_estimates(Halide::Func output) const;
  Run compile(Halide::Func output) const;

 private:
  std::vector<Halide::Buffer<>> buffers_;
  std::vector<Halide::ImageParam> inputs_;
};

}  // namespace peers::halide
