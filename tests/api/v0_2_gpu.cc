// What release 0.2 adds for GPUs. It needs none.
#include <taut/explain.h>
#include <taut/session.h>

#include "expect.h"

using namespace taut;

namespace {

void kernels() {
  const Tensor squares = compute({64}, [](Expr i) { return i * i; }, "squares");
  const Schedule s({squares});
  const auto [block, thread] = s[squares].split(squares.axis(0), 32);
  s[squares].gpu_blocks(block, Location::current()).gpu_threads(thread, Location::current());
  const Kernel kernel = build(s, {squares}, {.profiled = true, .device = Device::simulated, .gpu = "sm_90", .seed = 1});
  const Array result({64}, DType::i64, Device::simulated, Location::current());
  kernel(result);
  expect(result.device() == Device::cpu && result.to(Device::cpu, Location::current()).values<int64_t>()[9] == 81);

  const AccessCounts counts = kernel.stage_times().at(0).accesses;
  expect(counts.stored_sectors == 16 && counts.least_stored_sectors == 16);
  expect(counts.loaded_sectors + counts.least_loaded_sectors + counts.shared_accesses + counts.bank_conflicts == 0);
  expect(explain(s).stage(squares).accesses.has_value());
  expect(!build(s, {squares}, {.device = Device::cuda}).assembly().empty());
  expect(!tensor_core(DType::bf16, Location::current()).name().empty());
}

void models(const char* path) {
  Schedule s(graph::optimize({op::relu(placeholder({4}, DType::f32))}, {.device = Device::cuda}));
  expect(!auto_schedule(s, {.device = Device::cuda}).empty());
  expect(importer::Session(path, {.device = Device::simulated}).model().outputs().size() == 1);
  expect(importer::ModelExportOptions{.device = Device::cuda, .gpu = "sm_80"}.device == Device::cuda);
}

void streams() {
  const Stream stream = Stream::create(0, Location::current());
  const OnStream on(stream);
  stream.follow(Stream::wrap(nullptr, stream.gpu(), Location::current()), Location::current());
  stream.wait(Location::current());
  expect(stream.handle() != nullptr);
}

}  // namespace

int main(int /*count*/, char** words) {
  kernels();
  models(words[1]);
  try {
    streams();
  } catch (const Error& error) {
    expect(error.cause().find("CUDA") != std::string::npos);
  }
}
