// A kernel as plain data, from which another process can make it again without any part of the compiler.
#pragma once

#include <string>
#include <vector>

#include "lower/program.h"

namespace taut::detail {

struct KernelImage {
  Signature signature = {};
  std::vector<Label> labels = {};
  std::vector<ProgramStage> stages = {};
  std::vector<std::pair<int, Location>> timed_stages = {};
  std::vector<std::string> objects = {};  // None if it calls code of this process.
  std::vector<Array> constants = {};
};

// As `build`, but it fills the image too, if there is one.
Kernel build_with_image(const Schedule& schedule, const std::vector<Tensor>& arguments, const BuildOptions& options,
                        KernelImage* image, Location where);

// The options are those that it was built with. It takes only dense arrays, and cannot show its code.
Kernel kernel_from(const KernelImage& image, const BuildOptions& options, Location where);

// Each constant is written as its position among `arrays`. None if a large one is not there.
std::optional<std::string> bytes_of_image(KernelImage image, const std::vector<Array>& arrays);
// From the start of `bytes`, which moves past it.
KernelImage image_in(std::string_view& bytes, const std::vector<Array>& arrays);

}  // namespace taut::detail
