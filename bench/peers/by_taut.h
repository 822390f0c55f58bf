// A kernel of bench/kernels as a contender.
#pragma once

#include <taut/taut.h>

#include "bench/peers/race.h"

namespace peers {

// The time to define the tensors counts as compile time, as it does for Halide.
template <class Definition, class... Sizes>
Contender by_taut(std::string name, taut::Schedule (Definition::*schedule)(const taut::Target&) const, Sizes... sizes) {
  const auto prepare = [=](const Arrays& arrays) -> Run {
    const Definition definition(sizes...);
    const taut::Kernel kernel = build((definition.*schedule)(taut::find_target()), definition.arguments());
    return [=] { kernel.run(arrays); };
  };
  return {std::move(name), Contender::Kind::compiler, prepare};
}

}  // namespace peers
