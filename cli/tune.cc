// taut tune: the search for a model's schedules, and files of its results.
#include <fmt/format.h>
#include <taut/session.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <iostream>

#include "cli/commands.h"
#include "cli/inputs.h"
#include "runtime/refuse.h"

namespace taut::cli {
namespace {

std::atomic<bool> is_asked_to_stop = false;

// The first Ctrl-C ends the search with the best so far, and a second ends the program.
void stop_on_signals() {
  struct sigaction action{};
  action.sa_handler = [](int /*signal*/) { is_asked_to_stop = true; };
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
}

}  // namespace

void tune_model(const ModelRequest& request, const TuneRequest& tune) {
  if (const char* folder = std::getenv("TAUT_CACHE_DIR");
      folder != nullptr && *folder == '\0' && tune.exported.empty()) {
    detail::refuse({}, {.cause = "TAUT_CACHE_DIR is empty, so the results would be lost",
                        .hint = "set it to a folder, or add --export FILE"});
  }
  if (!tune.imported.empty()) std::cerr << fmt::format("taut: results imported: {}\n", import_tuning(tune.imported));
  if (!request.path.empty()) {
    stop_on_signals();
    const importer::Model model = importer::read_onnx(request.path);
    const importer::Session session(model,
                                    {.threads = tune.threads, .winograd = request.winograd, .device = request.device});
    const auto goes_on = [](const TuneProgress& /*progress*/) { return !is_asked_to_stop; };
    std::cout << session.tune(load_all_inputs(request, model), {.seconds = tune.seconds, .progress = goes_on});
  }
  if (!tune.exported.empty()) std::cerr << fmt::format("taut: results exported: {}\n", export_tuning(tune.exported));
}

}  // namespace taut::cli
