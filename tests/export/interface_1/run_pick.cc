// Runs pick.o, which release 0.1.0 exported under C interface 1, on today's runtime.
#include <dlpack/dlpack.h>
#include <taut/runtime.h>

#include <array>
#include <cstdio>
#include <string_view>

extern "C" int pick_run(const DLTensor* at, const DLTensor* out);

int main() {
  std::array<int32_t, 4> at{2, 0, 1, 2}, out{};
  int64_t length = 4;
  const auto tensor_of = [&](std::array<int32_t, 4>& values) {
    return DLTensor{values.data(), {kDLCPU, 0}, 1, {kDLInt, 32, 1}, &length, nullptr, 0};
  };
  const DLTensor input = tensor_of(at), output = tensor_of(out);
  if (pick_run(&input, &output) != TAUT_OK || out != std::array{6, 4, 3, 6}) return 1;

  at[1] = 7;
  if (pick_run(&input, &output) != TAUT_FAILED) return 2;
  std::puts(taut_last_error());
  return std::string_view(taut_last_error()).find("picked reads table(7)") == std::string_view::npos ? 3 : 0;
}
