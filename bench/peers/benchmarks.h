// What races against what, and the targets that Taut is held to.
#pragma once

#include <taut/tensor.h>

#include <optional>
#include <string>
#include <vector>

#include "bench/peers/race.h"

namespace peers {

// The targets for one of Taut's schedules.
struct Goal {
  std::string contender;
  // On one thread it takes at most `limit` times as long as the fastest of these peers.
  std::vector<std::string> peers;
  double limit;
  // A second thread speeds it up by this much, or by as much as it does any of those peers.
  std::optional<double> speed_up = {};
  // It compiles in at most this share of Halide's time, if a contender is named "Halide".
  double compile_limit = 0.33;
};

// Benchmarks that have one more target together: the geometric mean of their run times over their peers'.
struct Suite {
  std::string name;
  size_t size;
  double limit;
};

struct Benchmark {
  std::string name;
  std::vector<taut::Tensor> arguments;
  std::vector<Contender> contenders;
  std::vector<Goal> goals;
  // Writes the inputs, where random numbers will not do.
  std::function<void(const Arrays&)> fill = {};
  // How far an element of the output may lie from another contender's, besides a float's last bits.
  double tolerance = 0;
  std::optional<Suite> suite = {};
};

std::vector<Benchmark> all_benchmarks();
// Those among them that are image pipelines.
std::vector<Benchmark> image_benchmarks();
// The same pipelines, tuned for that long on one thread, against Halide's autoscheduler. Their names start with
// "Tuned".
std::vector<Benchmark> tuned_image_benchmarks(double seconds);

}  // namespace peers
