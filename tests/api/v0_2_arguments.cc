// What release 0.2 adds to the arguments of a kernel.
#include <dlfcn.h>
#include <taut/call.h>

#include <filesystem>

#include "expect.h"

using namespace taut;

namespace {

void views() {
  const Array whole = array<float>({2, 2}, {1, 2, 3, 4});
  const Array turned = Array::wrap_strided(whole.data(), {2, 2}, {1, 2}, DType::f32, {}, Location::current());
  expect(!turned.is_dense() && turned.strides()[1] == 2 && turned.crop(0, 1, 2).copy().values<float>()[1] == 4);
  const Array frozen = Array::from_dlpack_versioned(whole.as_read_only().to_dlpack_versioned());
  expect(frozen.is_read_only() && frozen.values<const float>()[0] == 1);

  const Tensor a = placeholder({2, 2}, DType::f32);
  const auto note = [](const std::vector<Array>& in, const std::vector<Array>& out) {
    out[0].values<int64_t>()[0] = in[0].strides()[0];
  };
  const Tensor stride = extern_stage({1}, {DType::i64}, {a}, ExternOptions{.takes_views = true}, note, "stride")[0];
  const Array seen({1}, DType::i64);
  build(Schedule({stride}), {a, stride}, {.cpu = "native"})(turned, seen);
  expect(seen.values<int64_t>()[0] == 1);
}

int give(void* host, int64_t position, DLTensor* tensor) {
  tensor->data = host;
  return position == 2 && tensor->shape[0] == 3 ? 0 : 1;
}

void numbers_shapes_and_updates() {
  const Tensor past = placeholder({size_var("n")}, DType::f32), value = placeholder({}, DType::f32);
  const Tensor present = op::concat({past, op::reshape(value, {1})});
  const Schedule s({present});
  const Kernel kernel = build(s, {past, value, present}, {.in_place = {InPlace{.input = past, .output = present}}});
  const Array cache({3}, DType::f32);
  kernel(cache.crop(0, 0, 1), 2.5, cache.crop(0, 0, 2));
  expect(cache.values<float>()[1] == 2.5 && kernel.output_shapes({{7}, {}})[0][0] == 8);

  const std::string file = std::filesystem::absolute("libappend.so");
  export_kernel(s, {past, value, present}, file, {.strided = {past}});
  using Function = int(const TautArgument*, int64_t, const TautCallOptions*);
  auto* run = reinterpret_cast<Function*>(dlsym(dlopen(file.c_str(), RTLD_NOW), "append_run_with"));
  float result[3] = {};
  const TautAllocate allocate = give;
  const TautCallOptions options{.version = TAUT_INTERFACE_VERSION,
                                .device = {kDLCPU, 0},
                                .stream = nullptr,
                                .allocate = allocate,
                                .host = result,
                                .only_shapes = 0};
  DLManagedTensor* plain = cache.crop(0, 0, 2).to_dlpack();
  DLManagedTensorVersioned* versioned = cache.crop(0, 0, 2).to_dlpack_versioned();
  for (const TautArgument& tensor : {taut_tensor(&plain->dl_tensor), taut_versioned_tensor(versioned)}) {
    for (const TautArgument& number : {taut_integer(4), taut_unsigned(4), taut_real(4)}) {
      const TautArgument arguments[] = {tensor, number, taut_new_output()};
      expect(run(arguments, 3, &options) == TAUT_OK && result[1] == 2.5 && result[2] == 4);
    }
  }
  plain->deleter(plain);
  Array::from_dlpack_versioned(versioned);
  expect(TAUT_TENSOR == 1 && TAUT_VERSIONED_TENSOR == 2 && TAUT_INTEGER == 3 && TAUT_UNSIGNED == 4 && TAUT_REAL == 5 &&
         TAUT_NEW_OUTPUT == 6 && taut_real(1).kind == TAUT_REAL && taut_real(1).as.real == 1);
}

}  // namespace

int main() {
  views();
  numbers_shapes_and_updates();
}
