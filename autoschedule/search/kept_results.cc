// Each result is a file that is named for its key and its content, and gets that name only once it is whole. So writers
// need no lock, and none overwrites another's work: a reader takes the fastest. A search removes only the result that
// it started from, and only after it has kept a better one.
#include "autoschedule/search/kept_results.h"

#include <fmt/ranges.h>
#include <taut/target.h>
#include <taut/tune.h>
#include <unistd.h>

#include <cstring>
#include <fstream>
#include <map>
#include <mutex>
#include <set>
#include <sstream>

#include "autoschedule/search/graph_key.h"
#include "autoschedule/search/trace_edit.h"
#include "codegen/cpu/machine_pool.h"
#include "codegen/cpu/object_cache.h"
#include "runtime/files.h"
#include "runtime/fork.h"
#include "runtime/parallel.h"
#include "schedule/stage_data.h"

namespace taut {
namespace detail {
namespace {

// Empty if the cache is turned off.
std::filesystem::path results_folder() {
  const std::filesystem::path root = cache_folder();
  return root.empty() ? root : root / "tuning-1";
}

using ResultsByName = std::map<std::string, TunedResult>;

// The results that have no folder to go to.
void with_results_in_memory(const std::function<void(ResultsByName&)>& action) {
  static std::mutex& mutex = *new std::mutex;
  static ResultsByName& results = *new ResultsByName;
  const NoFork no_fork;
  const std::scoped_lock lock(mutex);
  action(results);
}

std::string file_name_of(const TunedResult& result) { return result.key + "." + hash_text(text_of_results({result})); }

std::set<std::string> names_of_results() {
  std::set<std::string> names;
  std::error_code ignored;
  for (std::filesystem::directory_iterator file(results_folder(), ignored), end; file != end; file.increment(ignored)) {
    if (const std::string name = file->path().filename(); !name.starts_with('.')) names.insert(name);
  }
  with_results_in_memory([&](const ResultsByName& results) {
    for (const auto& [name, result] : results) names.insert(name);
  });
  return names;
}

std::vector<TunedResult> results_in_file(const std::string& path, Location where) {
  std::error_code error;
  if (!std::filesystem::is_regular_file(path, error)) {
    refuse(where, {fmt::format("cannot read {}: {}", path, error ? error.message() : "it is not a regular file")});
  }
  const std::ifstream file(path, std::ios::binary);
  if (!file) refuse(where, {fmt::format("cannot read {}: {}", path, std::strerror(errno))});
  return results_in_text((std::ostringstream() << file.rdbuf()).str(), path, where);
}

void say_passed_over(const Error& error) {
  fmt::print(stderr, "taut: passing over a tuning result: {}\n", error.cause());
}

bool environment_allows_results() {
  const char* setting = std::getenv("TAUT_USE_TUNING");
  return setting == nullptr || std::string_view(setting) != "0";
}

void keep_in_memory(const TunedResult& result) {
  with_results_in_memory([&](ResultsByName& results) { results.emplace(file_name_of(result), result); });
}

}  // namespace

std::string tuned_cpu() {
  return fmt::format("{} with vectors of {} bytes", name_of_host(), find_target().vector_bytes);
}

std::string tuning_key(const Schedule& schedule, int threads, Location where) {
  return hash_text(
      fmt::format("{} {} {}", key_of_schedule(schedule), tuned_cpu(), threads_granted(threads, where) > 1));
}

std::vector<TunedResult> kept_results(const std::string& key) {
  std::vector<TunedResult> found;
  for (const std::string& name : names_of_results()) {
    if (!name.starts_with(key)) continue;
    const size_t before = found.size();
    with_results_in_memory([&](const ResultsByName& results) {
      if (results.contains(name)) found.push_back(results.at(name));
    });
    if (found.size() > before) continue;
    try {
      std::ranges::copy(results_in_file(results_folder() / name, {}), std::back_inserter(found));
    } catch (const Error& error) {
      if (access((results_folder() / name).c_str(), F_OK) == 0) say_passed_over(error);  // Or a search has bettered it.
    }
  }
  std::ranges::stable_sort(found, {}, &TunedResult::per_mille);
  return found;
}

void check_results_can_be_kept(Location where) {
  const std::filesystem::path folder = results_folder();
  if (folder.empty()) return;
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (!error && access(folder.c_str(), W_OK | X_OK) == 0) return;
  refuse(where, {.cause = fmt::format("cannot keep results in {}: {}", folder.string(),
                                      error ? error.message() : std::strerror(errno)),
                 .hint = "set TAUT_CACHE_DIR to a folder that you may write"});
}

void keep_result(const TunedResult& result, Location where) {
  if (results_folder().empty()) return keep_in_memory(result);
  check_results_can_be_kept(where);
  replace_file(results_folder() / file_name_of(result), {text_of_results({result})}, where);
}

void forget_result(const TunedResult& result) {
  const std::string name = file_name_of(result);
  if (!results_folder().empty()) unlink((results_folder() / name).c_str());
  with_results_in_memory([&](ResultsByName& results) { results.erase(name); });
}

void apply_rest(Schedule& schedule, const Trace& trace, Precomputation& ahead, Location where) {
  TraceEditor editor(trace->graph, schedule->instructions.size());
  editor.append(*trace.shared(), [](size_t /*position*/, size_t /*subject*/) { return true; });
  change_all_or_nothing(schedule, [&](Schedule& draft) {
    replay_rest(draft, editor.without_precompute(), where);
    std::vector<Tensor> stages;
    for (const auto [stage, result] : editor.precomputed()) {
      stages.push_back(draft.tensor_by_number(static_cast<int64_t>(stage), static_cast<int64_t>(result), where));
    }
    if (!stages.empty()) precompute_stages(draft, stages, ahead, where);
  });
}

bool apply_kept_result(Schedule& schedule, int threads, Precomputation& ahead, Location where) {
  if (state_of_kept_results(threads).empty()) return false;
  for (const TunedResult& result : kept_results(tuning_key(schedule, threads, where))) {
    try {
      apply_rest(schedule, result.trace, ahead, where);
      return true;
    } catch (const Error& error) {
      say_passed_over(error);
    }
  }
  return false;
}

std::string state_of_kept_results(int threads) {
  if (!environment_allows_results()) return "";
  const std::set<std::string> names = names_of_results();
  return names.empty() ? "" : hash_text(fmt::format("{} {}", fmt::join(names, " "), threads_granted(threads, {}) > 1));
}

}  // namespace detail

using namespace detail;

int64_t export_tuning(const std::string& path, Location where) {
  std::vector<TunedResult> fastest;
  std::set<std::string> keys;
  for (const TunedResult& result : kept_results("")) {
    if (keys.insert(result.key).second) fastest.push_back(result);
  }
  replace_file(path, {text_of_results(fastest)}, where);
  return std::ssize(fastest);
}

int64_t import_tuning(const std::string& path, Location where) {
  const std::vector<TunedResult> results = results_in_file(path, where);
  for (const TunedResult& result : results) {
    try {
      keep_result(result, where);
    } catch (const Error&) {
      keep_in_memory(result);  // An application may be shipped to a disk that is read-only.
    }
  }
  return std::ssize(results);
}

}  // namespace taut
