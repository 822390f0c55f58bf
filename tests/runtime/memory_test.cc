// Builds and kernels in a process whose memory runs out.
#include <sys/resource.h>

#include <fstream>

#include "tests/runtime/host.h"
#include "tests/support/testing.h"

namespace taut::test {
namespace {

// A sanitizer reserves most of the address space, and ends the process when its own allocator fails.
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)

// While one lives, the process can map only so many bytes more than it has.
class MemoryLimit {
 public:
  explicit MemoryLimit(int64_t more_bytes) {
    int64_t mapped_pages = 0;
    std::ifstream("/proc/self/statm") >> mapped_pages;
    getrlimit(RLIMIT_AS, &before_);
    const rlimit limit{.rlim_cur = static_cast<rlim_t>((mapped_pages * getpagesize()) + more_bytes),
                       .rlim_max = before_.rlim_max};
    setrlimit(RLIMIT_AS, &limit);
  }
  MemoryLimit(const MemoryLimit&) = delete;
  MemoryLimit& operator=(const MemoryLimit&) = delete;
  ~MemoryLimit() { setrlimit(RLIMIT_AS, &before_); }

 private:
  rlimit before_{};
};

// While one lives, not even the smallest allocation succeeds. The blocks that it has taken are a list.
class NoMemory {
 public:
  NoMemory() {
    for (size_t bytes = 1 << 20; bytes >= sizeof(void*); bytes -= bytes > 1'024 ? bytes / 2 : sizeof(void*)) {
      while (void* block = std::malloc(bytes)) *static_cast<void**>(block) = std::exchange(taken_, block);
    }
  }
  NoMemory(const NoMemory&) = delete;
  NoMemory& operator=(const NoMemory&) = delete;
  ~NoMemory() {
    while (taken_ != nullptr) std::free(std::exchange(taken_, *static_cast<void**>(taken_)));
  }

 private:
  MemoryLimit limit_{0};
  void* taken_ = nullptr;
};

// A 3-tap stencil three times over, of which each stage slides along the output. It gives isl and LLVM work to do.
struct Stencils {
  static constexpr int64_t length = 96;

  Stencils() {
    std::vector<Tensor> chain{placeholder({length + 6}, DType::i32, "A")};
    for (int64_t left = length + 4; left >= length; left -= 2) {
      const Tensor before = chain.back();
      chain.push_back(compute({left}, [&](Expr i) { return before(i) + before(i + 1) + before(i + 2) + 1; }));
    }
    arguments = {chain.front(), chain.back()};
    const Schedule& s = schedule.emplace(std::vector{chain.back()});
    const auto [outer, inner] = s[chain.back()].split(chain.back().axis(0), 7);
    s[chain.back()].unroll(inner);
    for (const Tensor& stage : {chain[2], chain[1]}) s[stage].compute_at(s[chain.back()], outer).store_root();
  }

  bool is_computed_by(const Kernel& kernel) const {
    const Array out({length}, DType::i32);
    kernel(Array({length + 6}, DType::i32), out);
    return std::ranges::count(out.values<int32_t>(), 1 + 3 + 9) == length;
  }

  std::vector<Tensor> arguments;
  std::optional<Schedule> schedule;
};

enum class Outcome : uint8_t { built, refused };

// Whatever comes of the build under the limit, the next one must work.
bool a_build_is(Outcome expected, int64_t more_bytes) {
  return has_passed(fork_to([&] {
    const Stencils program;
    const auto build_under_limit = [&] {
      const MemoryLimit limit(more_bytes);
      return build(*program.schedule, program.arguments);
    };
    const bool is_as_expected = expected == Outcome::built ? program.is_computed_by(build_under_limit())
                                                           : is_refused(build_under_limit, {"out of memory"});
    return is_as_expected && program.is_computed_by(build(*program.schedule, program.arguments));
  }));
}

TEST(OutOfMemory, ABuildIsRefusedAndTheNextOneWorks) {
  for (const int64_t kibibytes : {0, 64, 256, 1'024, 4'096, 16'384}) {
    EXPECT_TRUE(a_build_is(Outcome::refused, kibibytes << 10)) << kibibytes;
  }
}

TEST(OutOfMemory, ABuildMakesDoWithLittle) { EXPECT_TRUE(a_build_is(Outcome::built, 100 << 20)); }

TEST(OutOfMemory, AKernelWithoutItsScratchFailsAndStaysUsable) {
  const Expr n = size_var("n");
  const Tensor x = placeholder({n}, DType::i32, "x");
  const Tensor pairs = compute({n, n}, [&](Expr i, Expr j) { return x(i) + x(j) + 1; }, "pairs");
  const Tensor y = compute({n}, [&](Expr i) { return pairs(i, (i * i + x(i)) % n); });
  const Kernel kernel = build(Schedule({y}), {x, y});
  EXPECT_TRUE(has_passed(fork_to([&] {
    const Array in({8'192}, DType::i32), out({8'192}, DType::i32), small_in({9}, DType::i32), small({9}, DType::i32);
    const MemoryLimit limit(16 << 20);
    const bool has_failed = is_refused([&] { kernel(in, out); }, {"out of memory", "pairs"});
    kernel(small_in, small);
    return has_failed && small.values<int32_t>()[8] == 1;
  })));
}

// There is then no room for an Error's text either.
TEST(OutOfMemory, AKernelThatFindsNoMemoryAtAllThrowsAndStaysUsable) {
  const Kernel kernel = Thirds::build(Thirds::Loops::nested);
  const Thirds thirds(0);
  EXPECT_TRUE(has_passed(fork_to([&] {
    const Array in({Thirds::rows, Thirds::columns}, DType::f32), out({Thirds::rows, Thirds::columns}, DType::f32);
    try {
      const NoMemory no_memory;
      kernel(in, out);
    } catch (const std::bad_alloc&) {
      return thirds.is_computed_by(kernel);
    }
    return false;
  })));
}

#endif

}  // namespace
}  // namespace taut::test
