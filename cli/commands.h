// What the taut program does. Each command throws an Error if it fails.
#pragma once

#include <taut/target.h>

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace taut::cli {

// What the commands on a model have in common.
struct ModelRequest {
  std::string path;
  std::vector<std::string> inputs = {};  // Each is NAME=FILE.
  std::map<std::string, int64_t> sizes = {};
  std::string cpu = {};
  bool winograd = true;
  Device device = Device::cpu;
  std::string gpu = {};
};

struct BenchRequest {
  int threads = 0;
  double seconds = 1;  // For all the runs together.
  size_t stages = 15;  // How many are listed.
};

struct TuneRequest {
  int threads = 0;
  double seconds = 60;
  std::string imported = {}, exported = {};  // Files of results.
};

// What `taut show` prints.
enum class View : uint8_t { graph, schedule, bounds, loops, llvm, ptx };

// Compiles a script, and turns this process into it.
[[noreturn]] void run_script(const std::string& path, const std::vector<std::string>& arguments);

// taut run, taut bench, taut build, taut show, and taut show --html.
void run_model(const ModelRequest& request, const std::string& output_directory);
void bench_model(const ModelRequest& request, const BenchRequest& bench);
void build_model(const ModelRequest& request, const std::string& path, const std::string& name, bool is_strided);
void show_model(const ModelRequest& request, View view);
void write_report(const ModelRequest& request, const std::string& path);
// With no model it only imports and exports.
void tune_model(const ModelRequest& request, const TuneRequest& tune);

}  // namespace taut::cli
