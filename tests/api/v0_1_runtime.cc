// A kernel as release 0.1 exports it, written out by hand: what files that have shipped ask of every later runtime.
#include <dlpack/dlpack.h>
#include <taut/runtime.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <source_location>
#include <string_view>

struct Array {
  void* data;
  const int64_t* shape;
};

struct Parameter {
  const char* name;
  int64_t type, rank;
  const int64_t* shape;
  const char* shape_text;
  int64_t is_output;
};

struct Export {
  int64_t version;
  const char *name, *features;
  int32_t (*entry)(void* call, const Array* arguments, const Array* constants);
  int64_t parameter_count;
  const Parameter* parameters;
  const Array* constants;
  int64_t counted_stages;
  void* loaded;
};

extern "C" {
int taut_call_export(Export* kernel, const DLTensor* const* tensors);
void taut_unload_export(Export* kernel);
int32_t taut_parallel_for(void* call, int32_t (*task)(void*, void*, int64_t, int64_t), void* closure, int64_t begin,
                          int64_t end);
void* taut_acquire_scratch(void* call, int64_t bytes, int64_t alignment, const char* name);
void taut_release_scratch(void* call, void* memory);
void taut_fail(void* call, const char* message, const char* kinds, ...);
int64_t taut_now();
void taut_add_time(void* call, int64_t stage, int64_t start);
void taut_add_evaluations(void* call, int64_t stage, int64_t count);
}

namespace {

void expect(bool holds, std::source_location where = std::source_location::current()) {
  if (holds) return;
  std::fprintf(stderr, "%s:%u: failed; the last error is: %s\n", where.file_name(), where.line(), taut_last_error());
  std::exit(1);
}

struct Closure {
  const int32_t *in, *factor;
  int32_t *between, *out;
};

int32_t scale_some(void* call, void* closure, int64_t begin, int64_t end) {
  const auto [in, factor, between, out] = *static_cast<Closure*>(closure);
  for (int64_t i = begin; i < end; ++i) {
    if (in[i] < 0) {
      taut_fail(call, "{{x}}({}) is {}", "ui", static_cast<uint64_t>(i), int64_t{in[i]});
      return 1;
    }
    between[i] = in[i] * *factor;
    out[i] = between[i];
  }
  taut_add_evaluations(call, 0, end - begin);
  return 0;
}

int32_t scale(void* call, const Array* arguments, const Array* constants) {
  const int64_t start = taut_now();
  const int64_t n = arguments[0].shape[0];
  void* scratch = taut_acquire_scratch(call, 4 * n, 256, "between");
  expect(scratch != nullptr && reinterpret_cast<uintptr_t>(scratch) % 256 == 0);
  Closure closure{static_cast<int32_t*>(arguments[0].data), static_cast<int32_t*>(constants[0].data),
                  static_cast<int32_t*>(scratch), static_cast<int32_t*>(arguments[1].data)};
  const int32_t status = taut_parallel_for(call, scale_some, &closure, 0, n);
  taut_release_scratch(call, scratch);
  taut_add_time(call, 0, start);
  return status;
}

int64_t three = 3;
constexpr int64_t any_extent = -1;

DLTensor three_of(DLDataType type, void* data) { return {data, {kDLCPU, 0}, 1, type, &three, nullptr, 0}; }

void a_kernel_runs_and_fails() {
  int32_t factor = 10, in[] = {1, 2, 3}, out[3] = {};
  const Parameter parameters[] = {{"x", 3, 1, &any_extent, "(n)", 0}, {"y", 3, 1, &three, "(3)", 1}};
  const Array constants[] = {{&factor, nullptr}};
  Export kernel{1, "scale_run", "", scale, 2, parameters, constants, 1, nullptr};
  const DLTensor x = three_of({kDLInt, 32, 1}, in), y = three_of({kDLInt, 32, 1}, out);
  const DLTensor *tensors[] = {&x, &y}, *overlapping[] = {&x, &x};

  expect(taut_call_export(&kernel, tensors) == 0 && out[0] == 10 && out[2] == 30);
  expect(taut_call_export(&kernel, overlapping) == 1);
  in[1] = -5;
  expect(taut_call_export(&kernel, tensors) == 1);
  expect(std::string_view(taut_last_error()).find("{x}(1) is -5") != std::string_view::npos);
  taut_unload_export(&kernel);

  kernel.features = "avx2 sve";  // No CPU has both.
  expect(taut_call_export(&kernel, tensors) == 2);
}

void types_keep_their_numbers() {
  constexpr uint8_t boolean = 6;
  constexpr DLDataType types[] = {{boolean, 8, 1},  {kDLInt, 8, 1},    {kDLInt, 16, 1},    {kDLInt, 32, 1},
                                  {kDLInt, 64, 1},  {kDLUInt, 8, 1},   {kDLUInt, 16, 1},   {kDLUInt, 32, 1},
                                  {kDLUInt, 64, 1}, {kDLFloat, 16, 1}, {kDLBfloat, 16, 1}, {kDLFloat, 32, 1},
                                  {kDLFloat, 64, 1}};
  const auto do_nothing = [](void*, const Array*, const Array*) { return 0; };
  int64_t data[3] = {};
  for (int64_t number = 0; const DLDataType type : types) {
    const Parameter parameter{"x", number++, 1, &three, "(3)", 0};
    Export kernel{1, "take_run", "", do_nothing, 1, &parameter, nullptr, 0, nullptr};
    const DLTensor x = three_of(type, data);
    const DLTensor* tensors[] = {&x};
    expect(taut_call_export(&kernel, tensors) == 0);
    taut_unload_export(&kernel);
  }
}

}  // namespace

int main() {
  a_kernel_runs_and_fails();
  types_keep_their_numbers();
}
