// A random graph of tensors under a random schedule.
#pragma once

#include <taut/taut.h>

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "tests/fuzz/recipe.h"
#include "tests/support/reference.h"

namespace taut::fuzz {

struct RandomProgram {
  std::vector<Tensor> stages = {};  // Those that a schedule can name, producers first.
  std::vector<Tensor> inputs = {}, outputs = {};
  test::Given given = {};
  Schedule schedule = {};
  Device device = Device::cpu;
  ReplayOptions code = {};  // The intrinsics and engines of the schedule.
  std::vector<SimulatedCopyEngine> engines = {};

  int calls = 0, refused_calls = 0;
  std::optional<std::string> fault = {};  // Of a call that was refused in the wrong way.

  // The C++ that builds the same, and each tensor's variable in it.
  std::string script = {};
  std::unordered_map<Tensor, std::string> variables = {};

  std::vector<Tensor> arguments() const {
    std::vector<Tensor> all = inputs;
    all.insert(all.end(), outputs.begin(), outputs.end());
    return all;
  }

  std::string next_name() const { return "t" + std::to_string(variables.size()); }
  std::string declare(const Tensor& tensor, const std::string& definition) {
    script += "  Tensor " + next_name() + " = " + definition + ";\n";
    return variables[tensor] = next_name();
  }
  // "{t0, t1}"
  std::string braced(const std::vector<Tensor>& tensors) const {
    std::string text;
    for (const Tensor& tensor : tensors) text += (text.empty() ? "" : ", ") + variables.at(tensor);
    return "{" + text + "}";
  }
};

// Adds a stage for each tape.
void define_graph(RandomProgram& program, std::vector<Tape>& tapes);

// Makes the schedule, and applies a directive for each tape.
void apply_directives(RandomProgram& program, std::vector<Tape>& tapes);

// Its graph calls no function of the CPU.
Recipe random_recipe_for_gpu(uint64_t seed);

// Gives the loops of each stage to blocks and threads, consumers first.
void give_loops_to_gpu(RandomProgram& program, std::vector<Tape>& tapes);

inline RandomProgram generate(Recipe& recipe) {
  RandomProgram program{.device = recipe.gpu_loops.empty() ? Device::cpu : Device::simulated};
  define_graph(program, recipe.stages);
  apply_directives(program, recipe.directives);
  give_loops_to_gpu(program, recipe.gpu_loops);
  return program;
}

}  // namespace taut::fuzz
