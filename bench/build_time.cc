// How the time to build grows with the size of a program. Each case runs at a quarter, a half and all of its size, so
// a build in proportion doubles from one row to the next.
//
//   scripts/bench build_time [CASE [LAST PHASE]]    CASE is the start of a name; the phases are the table's columns
//
// A phase includes those before it, except for `define`. Times are the CPU time of all threads, but for the last
// column.
#include <taut/taut.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <functional>
#include <string_view>
#include <vector>

#include "timing.h"

namespace {

using namespace taut;
using bench::Clock;
using bench::seconds_for;

struct Pipeline {
  Schedule schedule;
  std::vector<Tensor> arguments;
};

// One stage with `length` nested selects. Each guards a read, so the last read has all the conditions before it.
Pipeline select_chain(int64_t length, bool conditions_read_data) {
  const Tensor a = placeholder({length + 64}, DType::f32), key = placeholder({length}, DType::i32);
  const Tensor b = compute({length}, [&](Expr i) {
    Expr chain = 0.0F;
    for (int64_t k = length - 1; k >= 0; --k) {
      const Expr is_chosen = conditions_read_data ? key(i) == k : i <= k;
      chain = select(is_chosen, a(k + (i % 64)), chain);
    }
    return chain;
  });
  if (conditions_read_data) return {Schedule({b}), {a, key, b}};
  return {Schedule({b}), {a, b}};
}

Pipeline concatenation(int64_t count, const std::function<Expr()>& length_of_part) {
  std::vector<Tensor> arguments;
  arguments.reserve(count + 1);
  for (int64_t k = 0; k < count; ++k) arguments.push_back(placeholder({length_of_part()}, DType::f32));
  arguments.push_back(op::concat(arguments));
  return {Schedule({arguments.back()}), arguments};
}

// An input, and then `length` stages that each apply `step` to the one before.
std::vector<Tensor> chain_from(const Tensor& input, int64_t length, const std::function<Tensor(const Tensor&)>& step) {
  std::vector<Tensor> chain{input};
  for (int64_t k = 0; k < length; ++k) chain.push_back(step(chain.back()));
  return chain;
}

enum class Storage : uint8_t { at_the_loop, at_root };

// Computes each stage at the outermost loop of the next. With its storage at root, it is a sliding window.
Pipeline each_at_the_next(const std::vector<Tensor>& chain, Storage storage) {
  const Schedule s({chain.back()});
  for (size_t k = 1; k + 1 < chain.size(); ++k) {
    s[chain[k]].compute_at(s[chain[k + 1]], chain[k + 1].axis(0));
    if (storage == Storage::at_root) s[chain[k]].store_root();
  }
  return {s, {chain.front(), chain.back()}};
}

Pipeline attached_stages(int64_t length) {
  const auto plus_one = [](const Tensor& x) { return compute(x.shape(), [&](Expr i, Expr j) { return x(i, j) + 1; }); };
  return each_at_the_next(chain_from(placeholder({16, 16}, DType::f32), length, plus_one), Storage::at_the_loop);
}

// Each stage reads one element more than its consumer, so the regions grow along the chain.
Pipeline attached_stencils(int64_t length) {
  const auto two_taps = [](const Tensor& x) {
    return compute({x.shape()[0] - 1}, [&](Expr i) { return x(i) + x(i + 1); });
  };
  return each_at_the_next(chain_from(placeholder({64 + length}, DType::f32), length, two_taps), Storage::at_the_loop);
}

Pipeline sliding_stencils(int64_t depth) {
  const auto three_taps = [](const Tensor& x) {
    return compute({x.shape()[0] - 2}, [&](Expr i) { return x(i) + x(i + 1) + x(i + 2); });
  };
  return each_at_the_next(chain_from(placeholder({45 + (2 * depth)}, DType::f32), depth, three_taps), Storage::at_root);
}

// Each level takes a side of n to 2n - 2, so six take 10 to 514.
Pipeline upsamplings(int64_t levels, Storage storage) {
  const auto twice_as_large = [](const Tensor& image) {
    const Expr side = (2 * image.shape()[0]) - 2;
    return compute({side, side}, [&](Expr y, Expr x) {
      const Expr above = y / 2, below = (y + 1) / 2, left = x / 2, right = (x + 1) / 2;
      return (image(above, left) + image(above, right) + image(below, left) + image(below, right)) * 0.25F;
    });
  };
  return each_at_the_next(chain_from(placeholder({10, 10}, DType::f32), levels, twice_as_large), storage);
}

// Layers of a transformer, each with weights of its own, under the automatic schedule.
Pipeline equal_layers(int64_t layers) {
  constexpr int64_t tokens = 64, width = 128;
  std::vector<Tensor> arguments;
  const auto input = [&](const Shape& shape) { return arguments.emplace_back(placeholder(shape, DType::f32)); };
  const auto dense = [&](const Tensor& x, int64_t outputs) {
    const Tensor product = op::matmul(x, input({x.shape()[1], outputs}));
    return op::add(product, input({outputs}));
  };
  const auto normalized = [&](const Tensor& x) {
    const Tensor scale = input({width});
    return op::layer_norm(x, scale, input({width}));
  };

  Tensor x = input({tokens, width});
  for (int64_t k = 0; k < layers; ++k) {
    const Tensor queries = dense(x, width), keys = dense(x, width), values = dense(x, width);
    const Tensor attention = op::softmax(op::matmul(queries, op::transpose(keys)));
    x = normalized(op::add(x, dense(op::matmul(attention, values), width)));
    x = normalized(op::add(x, dense(op::gelu(dense(x, 4 * width)), width)));
  }
  arguments.push_back(x);
  Schedule s({x});
  auto_schedule(s);
  return {s, arguments};
}

struct Case {
  const char* name;
  std::vector<int64_t> sizes;
  std::function<Pipeline(int64_t size)> define;
};

std::vector<Case> all_cases() {
  return {
      {"selects_on_indices", {250, 500, 1000}, [](int64_t n) { return select_chain(n, false); }},
      {"selects_on_data", {250, 500, 1000}, [](int64_t n) { return select_chain(n, true); }},
      {"concat_constant", {400, 800, 1600}, [](int64_t n) { return concatenation(n, [] { return 4; }); }},
      {"concat_symbolic", {20, 40, 80}, [](int64_t n) { return concatenation(n, [] { return size_var(); }); }},
      {"attached_stages", {50, 100, 200}, attached_stages},
      {"attached_stencils", {50, 100, 200}, attached_stencils},
      {"sliding_stencils", {6, 12, 24}, sliding_stencils},
      {"upsampling_plain", {2, 3, 6}, [](int64_t n) { return upsamplings(n, Storage::at_the_loop); }},
      {"upsampling_sliding", {2, 3, 6}, [](int64_t n) { return upsamplings(n, Storage::at_root); }},
      {"equal_layers", {1, 3, 6, 12}, equal_layers},
  };
}

struct Phase {
  std::string_view name;
  void (*run)(const Pipeline&);
};

constexpr std::array phases{
    Phase{"infer_bound", [](const Pipeline& p) { infer_bound(p.schedule); }},
    Phase{"lower", [](const Pipeline& p) { lower(p.schedule, p.arguments); }},
    Phase{"build", [](const Pipeline& p) { build(p.schedule, p.arguments); }},
};

void print_cell(double seconds) {
  std::printf(" %.1f |", seconds * 1e3);
  std::fflush(stdout);  // A slow case shows how far it came.
}

void print_row(const Case& measured, int64_t size, std::string_view last_phase) {
  std::printf("| %s | %lld |", measured.name, static_cast<long long>(size));
  print_cell(seconds_for([&] { measured.define(size); }, Clock::process));
  for (const Phase& phase : phases) {
    const Pipeline pipeline = measured.define(size);  // Defined afresh, so that no phase finds another's work cached.
    double on_all_threads = 0;
    const double elapsed =
        seconds_for([&] { on_all_threads = seconds_for([&] { phase.run(pipeline); }, Clock::process); });
    print_cell(on_all_threads);
    if (&phase == &phases.back()) print_cell(elapsed);
    if (phase.name == last_phase) break;
  }
  std::printf("\n");
}

}  // namespace

int main(int argc, char** argv) {
  const std::string_view prefix = argc > 1 ? argv[1] : "", last_phase = argc > 2 ? argv[2] : "build";
  std::vector<Case> cases = all_cases();
  std::erase_if(cases, [&](const Case& c) { return !std::string_view(c.name).starts_with(prefix); });
  if (argc > 3 || cases.empty() || std::ranges::find(phases, last_phase, &Phase::name) == phases.end()) {
    std::fputs("usage: scripts/bench build_time [CASE [infer_bound|lower|build]], where CASE starts one of:\n", stderr);
    for (const Case& c : all_cases()) std::fprintf(stderr, "  %s\n", c.name);
    return 2;
  }

  phases.back().run(attached_stages(2));  // Starts LLVM, which is not part of what is timed.
  std::puts("| Case | Size | define, ms | infer_bound, ms | lower, ms | build, ms | build by the wall clock, ms |");
  std::puts("|---|---|---|---|---|---|---|");
  for (const Case& measured : cases) {
    for (const int64_t size : measured.sizes) print_row(measured, size, last_phase);
  }
}
