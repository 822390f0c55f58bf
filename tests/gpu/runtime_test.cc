// The runtime, against a mock of the driver.
#include <dlfcn.h>
#include <taut/call.h>

#include <bit>

#include "runtime/device_call.h"
#include "runtime/scratch_folder.h"
#include "tests/gpu/mock_driver/mock_driver.h"
#include "tests/gpu/products.h"

namespace taut::test {
namespace {

using ::testing::Contains;
using ::testing::IsEmpty;
constexpr Device cuda = Device::cuda;

uint64_t address_of(const Array& array) { return std::bit_cast<uint64_t>(array.data()); }

// y = (table[indices] + a constant) * scale, in two launches. It has a check, a constant, a scalar and scratch.
struct Lookup {
  Tensor table = placeholder({10}, DType::f32, "table"), indices = placeholder({size_var("n")}, DType::i64, "indices");
  Tensor scale = placeholder({}, DType::f32, "scale"), bias = constant(counting(DType::f32, {10}));
  Tensor found = compute(indices.shape(), [&](const Expr& i) { return table(indices(i)) + bias(i % 10); }, "found");
  Tensor y = compute(indices.shape(), [&](const Expr& i) { return found(i) * scale(); }, "y");
  Schedule s{y};

  Lookup() {
    for (const Tensor& stage : {found, y}) {
      const auto [block, thread] = s[stage].split(stage.axis(0), 128);
      s[stage].gpu_blocks(block).gpu_threads(thread);
    }
  }
  std::vector<Tensor> arguments() const { return {table, indices, scale, y}; }
  Kernel kernel() const { return build(s, arguments(), {.device = cuda}); }
};

class CudaRuntime : public ::testing::Test {
 protected:
  void SetUp() override {
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    mock_.calls.clear();
    mock_.launches.clear();
  }
  // All that a test has made is gone by now.
  void TearDown() override {
    EXPECT_THAT(mock_.violations, IsEmpty());
    EXPECT_EQ(mock_.allocations.size() + mock_.modules.size() + mock_.streams.size() + mock_.events.size(), 0);
    EXPECT_EQ(mock_.pushed_contexts, 0);
    mock_ = {};
  }

  mock_cuda::State& mock_ = mock_cuda::state();
};

TEST_F(CudaRuntime, ArraysAreCopiedOnlyWhenAsked) {
  const Array host = counting(DType::i32, {4, 6}), device = host.to(cuda);
  EXPECT_EQ(device.device(), cuda);
  EXPECT_EQ(numbers_of(device.copy().to(Device::cpu)), numbers_of(host));
  EXPECT_EQ(numbers_of(device.crop(1, 2, 5).copy().to(Device::cpu)), numbers_of(host.crop(1, 2, 5).copy()));
  EXPECT_THAT(numbers_of(Array({3}, DType::f32, cuda).to(Device::cpu)), ElementsAre(0, 0, 0));
  EXPECT_EQ(Array({0, 3}, DType::f32, cuda).to(Device::cpu).size(), 0);
  EXPECT_REFUSED(device.values<int32_t>(), "in a GPU's memory", "Array::to");
  EXPECT_REFUSED(constant(device), "in a GPU's memory");
  EXPECT_REFUSED(save_npy("never.npy", device), "in a GPU's memory");

  DLManagedTensor* lent = device.to_dlpack();
  EXPECT_EQ(lent->dl_tensor.device.device_type, kDLCUDA);
  EXPECT_EQ(Array::from_dlpack(lent).device(), cuda);
}

TEST_F(CudaRuntime, AKernelNeedsNoDriverUntilItIsCalled) {
  const Gemm gemm(64, 96, 32);
  const Kernel kernel = build(gemm.s, gemm.arguments(), {.device = cuda});
  EXPECT_THAT(mock_.calls, IsEmpty());

  const Array a({64, 32}, DType::f32, cuda), b({32, 96}, DType::f32, cuda), c({64, 96}, DType::f32, cuda);
  kernel(a, b, c);
  mock_.calls.clear();
  kernel(a, b, c);
  EXPECT_THAT(mock_.calls, ElementsAre("cuCtxPushCurrent_v2", "cuLaunchKernel", "cuCtxPopCurrent_v2"));
  const mock_cuda::Launch& launch = mock_.launches.back();
  EXPECT_EQ(launch.blocks, 2 * 3);
  EXPECT_EQ(launch.threads, 64);
  EXPECT_EQ(launch.shared_bytes, 2 * 32 * 8 * 4);
  EXPECT_THAT(launch.arguments, ElementsAre(0, ::testing::_, address_of(c), address_of(a), address_of(b)));

  EXPECT_REFUSED(kernel(a.to(Device::cpu), b, c), "argument 1 (a) is in the CPU's memory", "Array::to");
  EXPECT_REFUSED(build(Schedule({gemm.c}), gemm.arguments())(a, b, c), "argument 1 (a) is in a GPU's memory");
}

TEST_F(CudaRuntime, AMisalignedArrayGetsCodeOfItsOwn) {
  const Gemm gemm(32, 32, 8);
  const Kernel kernel = build(gemm.s, gemm.arguments(), {.device = cuda});
  const Array room({8 * 32 + 1}, DType::f32, cuda), a({32, 8}, DType::f32, cuda), c({32, 32}, DType::f32, cuda);
  std::array<int64_t, 2> shape{8, 32};
  DLManagedTensor shifted{
      {room.data(), {kDLCUDA, 0}, 2, {kDLFloat, 32, 1}, shape.data(), nullptr, 4}, nullptr, nullptr};
  kernel(a, Array::from_dlpack(&shifted), c);
  kernel(a, Array({8, 32}, DType::f32, cuda), c);
  EXPECT_NE(mock_.launches.at(0).entry, mock_.launches.at(1).entry);
}

TEST_F(CudaRuntime, WorkGoesToTheThreadsStream) {
  const Gemm gemm(32, 32, 8);
  const Kernel kernel = build(gemm.s, gemm.arguments(), {.device = cuda});
  const Stream stream = Stream::create(1), other = Stream::create();
  std::vector<Array> arrays;
  {
    const OnStream on(stream);
    for (const Array& array : arrays_for(gemm.arguments(), {})) arrays.push_back(array.to(cuda));
    kernel.run(arrays);
    EXPECT_EQ(mock_.launches.back().stream, stream.handle());
  }
  kernel.run(arrays);
  EXPECT_EQ(mock_.launches.back().stream, nullptr);
  other.follow(stream);
  EXPECT_THAT(mock_.calls, Contains("cuStreamWaitEvent"));
  const OnStream on(other);
  EXPECT_REFUSED(kernel.run(arrays), "an array is on the GPU 1");
  EXPECT_REFUSED(Stream::create(2), "there is no CUDA GPU 2");
}

// As the thread would that finds an index of 12.
void fail_first_check(const mock_cuda::Launch& launch) {
  auto* record = std::bit_cast<detail::FailureRecord*>(launch.arguments[0]);
  if (record->label == nullptr) *record = {std::bit_cast<const void*>(launch.arguments[1]), 2, 0, {12, 10}};
}

TEST_F(CudaRuntime, AFailedCheckComesBackAsAnError) {
  const Kernel kernel = Lookup().kernel();
  const Array table({10}, DType::f32, cuda), indices({300}, DType::i64, cuda), y({300}, DType::f32, cuda);
  mock_.on_launch = fail_first_check;
  EXPECT_REFUSED(kernel(table, indices, 2.0, y), "12", "table");
  EXPECT_EQ(mock_.launches.at(1).arguments[0], mock_.launches.at(0).arguments[0]);
  mock_.on_launch = {};
  kernel(table, indices, 2.0, y);
}

TEST_F(CudaRuntime, EachCallOfTheDriverMayFail) {
  const Lookup lookup;
  Stream::wrap(nullptr);  // What opens the GPU has a test of its own.
  int64_t failures = 0;
  for (bool has_failed = true; has_failed; ++failures) {
    const Kernel kernel = lookup.kernel();
    const Stream stream = Stream::create();
    const OnStream on(stream);
    const Array indices({300}, DType::i64, cuda), y({300}, DType::f32, cuda);
    const Array table = counting(DType::f32, {10}).to(cuda);
    mock_.calls_until_failure = failures;
    const AssertionResult refused = is_refused(
        [&] {
          kernel(table, indices, 2.0, y);
          stream.follow(Stream::wrap(nullptr));
          stream.wait();
        },
        {"the mock was told to fail (CUDA error 999)"});
    has_failed = std::exchange(mock_.calls_until_failure, -1) < 0;
    EXPECT_EQ(static_cast<bool>(refused), has_failed) << failures << refused.message();
    kernel(table, indices, 2.0, y);
  }
  EXPECT_GT(failures, 20);
}

TEST_F(CudaRuntime, EachStepOfACopyMayFail) {
  const Array host = counting(DType::f32, {10}), device = host.to(cuda);
  const std::vector<std::function<Array()>> copies{[&] { return host.to(cuda); }, [&] { return device.copy(); },
                                                   [&] { return device.to(Device::cpu); },
                                                   [] { return Array({5}, DType::f32, cuda); }};
  for (const auto& copy : copies) {
    for (const int64_t step : {0, 1, 2}) {
      mock_.calls_until_failure = step;
      EXPECT_REFUSED(copy(), "CUDA error 999");
    }
  }
}

TEST_F(CudaRuntime, TooLittleMemoryIsAClearError) {
  const Kernel kernel = Lookup().kernel();
  const Array table({10}, DType::f32, cuda), indices({3000}, DType::i64, cuda), y({3000}, DType::f32, cuda);
  mock_.memory_bytes = 5000;
  EXPECT_REFUSED(kernel(table, indices, 2.0, y), "the GPU is out of memory for the 12000 bytes of found");
  EXPECT_REFUSED(std::ignore = y.copy(), "out of memory for the 12000 bytes of the array f32 (3000");
}

// The driver is loaded once, so each of these has a process of its own.
[[noreturn]] void exit_with_error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    std::cerr << error.what();
  }
  std::_Exit(0);
}

TEST_F(CudaRuntime, AnUnfitDriverOrDeviceIsAClearError) {
  const auto open_with = [&](int mock_cuda::State::* property, int value) {
    mock_.*property = value;
    exit_with_error_of([] { Stream::create(); });
  };
  const auto succeeds = ::testing::ExitedWithCode(0);
  EXPECT_EXIT(open_with(&mock_cuda::State::version, 11'080), succeeds, "too old: it is for CUDA 11.8");
  EXPECT_EXIT(open_with(&mock_cuda::State::devices, 0), succeeds, "there is no CUDA GPU");
  EXPECT_EXIT(open_with(&mock_cuda::State::architecture, 75), succeeds, "is an sm_75, and Taut needs sm_80");

  const auto run_on_sm_86 = [&] {
    mock_.architecture = 86;
    const Gemm gemm(32, 32, 8);
    std::vector<Array> arrays;
    for (const Array& array : arrays_for(gemm.arguments(), {})) arrays.push_back(array.to(cuda));
    exit_with_error_of([&] { build(gemm.s, gemm.arguments(), {.device = cuda, .gpu = "sm_90"}).run(arrays); });
  };
  EXPECT_EXIT(run_on_sm_86(), succeeds, "compiled for a later GPU than this sm_86");
}

TEST_F(CudaRuntime, OpeningTheGpuMayFailAtEachStepAndBeTriedAgain) {
  const auto open_at_last = [&] {
    int64_t failures = 0;
    while (true) {
      mock_.calls_until_failure = failures;
      if (!is_refused([] { Stream::wrap(nullptr); }, {"CUDA error 999"})) break;
      ++failures;
    }
    std::_Exit(failures > 5 && mock_.calls_until_failure >= 0 && mock_.violations.empty() && mock_.pushed_contexts == 0
                   ? 0
                   : 1);
  };
  EXPECT_EXIT(open_at_last(), ::testing::ExitedWithCode(0), "");
}

TEST_F(CudaRuntime, AnExportedKernelCarriesItsPtx) {
  const Lookup lookup;
  const detail::ScratchFolder folder;
  const std::string path = folder / "liblookup.so";
  EXPECT_REFUSED(export_kernel(lookup.s, lookup.arguments(), path, {.build = simulated}), "simulated device");
  export_kernel(lookup.s, lookup.arguments(), path, {.build = {.device = cuda}});
  const std::unique_ptr<void, int (*)(void*)> library(dlopen(path.c_str(), RTLD_NOW), dlclose);
  ASSERT_NE(library, nullptr) << dlerror();
  using Run = int (*)(const TautArgument*, int64_t, const TautCallOptions*);
  const auto run = reinterpret_cast<Run>(dlsym(library.get(), "lookup_run_with"));

  const Stream stream = Stream::create();
  std::vector<std::shared_ptr<DLManagedTensor>> tensors;
  const auto argument = [&](const Array& array) {
    return taut_tensor(
        &tensors.emplace_back(array.to_dlpack(), [](DLManagedTensor* lent) { lent->deleter(lent); })->dl_tensor);
  };
  std::array arguments{argument({{10}, DType::f32, cuda}), argument({{300}, DType::i64, cuda}), taut_real(2),
                       argument({{300}, DType::f32, cuda})};
  TautCallOptions options{};
  options.version = TAUT_INTERFACE_VERSION;
  options.stream = stream.handle();
  ASSERT_EQ(run(arguments.data(), 4, &options), TAUT_OK) << taut_last_error();
  EXPECT_EQ(mock_.launches.size(), 2);
  EXPECT_EQ(mock_.launches.back().stream, stream.handle());

  mock_.on_launch = fail_first_check;
  EXPECT_EQ(run(arguments.data(), 4, &options), TAUT_FAILED);
  EXPECT_THAT(taut_last_error(), HasSubstr("12"));
  arguments[0] = argument({{10}, DType::f32});
  EXPECT_EQ(run(arguments.data(), 4, &options), TAUT_FAILED);
  EXPECT_THAT(taut_last_error(), HasSubstr("in the CPU's memory"));
}

}  // namespace
}  // namespace taut::test
