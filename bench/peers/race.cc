#include "bench/peers/race.h"

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <ranges>
#include <stdexcept>
#include <thread>

#include "bench/timing.h"

namespace peers {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;
using taut::bench::seconds_for;
using Bytes = std::vector<char>;

// Taut reads its variable when a kernel is built.
void set_threads(int threads) {
  setenv("TAUT_NUM_THREADS", std::to_string(threads).c_str(), 1);
  halide::set_threads(threads);
  onednn::set_threads(threads);
  openblas::set_threads(threads);
  python::set_threads(threads);
}

// The output starts as all ones, which as floats are NaN, so an element that is not written shows.
Bytes result_of(const Run& run, const taut::Array& output) {
  Bytes result(output.size() * byte_size(output.dtype()));
  std::memset(output.data(), -1, result.size());
  run();
  std::memcpy(result.data(), output.data(), result.size());
  return result;
}

template <class T>
bool are_close(const Bytes& actual, const Bytes& expected, double tolerance, double relative_tolerance = 0) {
  for (size_t at = 0; at < actual.size(); at += sizeof(T)) {
    T x = 0, y = 0;
    std::memcpy(&x, &actual[at], sizeof x);
    std::memcpy(&y, &expected[at], sizeof y);
    if (!(std::abs(x - y) <= tolerance + (relative_tolerance * std::abs(y)))) return false;
  }
  return true;
}

bool agree(const Bytes& actual, const Bytes& expected, taut::DType type, double tolerance) {
  if (actual == expected) return true;  // Also where both leave most of the output alone, as an append does.
  if (type == taut::DType::f32) return are_close<float>(actual, expected, tolerance, 1e-5);
  if (type == taut::DType::u8) return are_close<uint8_t>(actual, expected, tolerance);
  return type == taut::DType::u16 && are_close<uint16_t>(actual, expected, tolerance);
}

// One turn, of enough calls to fill the caches in the contender's own way. Short calls are timed in batches.
double best_of_turn(const Run& run) {
  std::this_thread::sleep_for(5ms);  // The last contender's idle threads spin for a while.
  if (const auto* remote = run.target<RemoteRun>()) return remote->best_of_turn();
  const auto end = Clock::now() + 30ms;
  run();
  const int batch = 1 + static_cast<int>(50e-6 / seconds_for(run));
  double best = HUGE_VAL;
  do {
    best = std::min(best, seconds_for([&] {
                      for (int i = 0; i < batch; ++i) run();
                    }));
  } while (Clock::now() < end);
  return best / batch;
}

int threads_of(const Contender& contender) {
  return contender.kind == Contender::Kind::ceiling || contender.kind == Contender::Kind::search ? 1 : most_threads;
}

}  // namespace

void race(std::vector<Contender>& contenders, const Arrays& arrays, int rounds, double tolerance) {
  struct Entry {
    Contender& contender;
    int threads;
    Run run;
  };
  std::vector<Entry> entries;
  Bytes expected;
  for (Contender& contender : std::views::reverse(contenders)) {
    for (int threads = 1; threads <= threads_of(contender); ++threads) {
      set_threads(threads);
      entries.push_back({contender, threads, contender.prepare(arrays)});
      if (contender.kind == Contender::Kind::ceiling) continue;
      const Bytes result = result_of(entries.back().run, arrays.back());
      if (expected.empty()) expected = result;
      if (!agree(result, expected, arrays.back().dtype(), tolerance)) {
        throw std::runtime_error(contender.name + " disagrees");
      }
    }
  }

  for (int round = 0; round < rounds; ++round) {
    for (auto& [contender, threads, run] : entries) {
      set_threads(threads);
      contender.call[threads - 1] = std::min(contender.call[threads - 1], best_of_turn(run));
    }
    for (Contender& contender : contenders) {
      if (contender.kind != Contender::Kind::compiler || round % 4 != 0) continue;
      Run compiled;
      contender.compile = std::min(contender.compile, seconds_for([&] { compiled = contender.prepare(arrays); }));
    }
  }
}

}  // namespace peers
