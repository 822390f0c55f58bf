// Runs a graph, and makes plans for it as its inputs require.
#pragma once

#include <list>
#include <memory>
#include <mutex>

#include "onnx/conversion.h"

namespace taut::detail {

// Many threads may use one at once.
class Runner {
 public:
  // Gives the outputs for some placeholders. It is called for each new plan.
  using Convert = std::function<OnnxValues(Conversion&, const OnnxValues& inputs)>;
  struct Options {
    PartOptions parts = {};
    int particular_plans = 1;  // How many shapes get a plan of their own.
    std::vector<StatePair> state = {};
  };

  // Of the declarations it takes the names, the names of dimensions, and the narrow types.
  Runner(std::shared_ptr<const Catalog> catalog, std::vector<OnnxDeclaration> inputs, Convert convert, Options options)
      : catalog_(std::move(catalog)),
        inputs_(std::move(inputs)),
        convert_(std::move(convert)),
        options_(std::move(options)) {}

  // An output may be the very array of an input, or of another output. `rooms` are those of the inputs, and gain those
  // of the outputs.
  std::vector<Data> run(const std::vector<Data>& inputs, Rooms* rooms = nullptr);
  void compile(const std::vector<Data>& inputs);
  bool is_compiled_for(const std::vector<Data>& inputs, const Rooms& rooms = {});
  // The next run compiles again.
  void forget_plans();
  const Options& options() const { return options_; }
  // Of the plan that was used last.
  std::vector<StageTime> stage_times();

 private:
  using Plans = std::list<std::shared_ptr<const ModelPlan>>;
  // Each extent that an input's array has had, or -1 once it has had two. By the numbers of the input and the array.
  using ExtentsSeen = std::map<std::pair<size_t, size_t>, std::vector<int64_t>>;

  template <class Action>
  auto with_lock(const Action& action);
  Plans all_plans();
  std::vector<Data> run_by_new_plan(const std::vector<Data>& inputs, bool to_the_end, Rooms* rooms);
  std::optional<std::vector<Data>> plan_and_run(const std::vector<Data>& inputs, Assumes assumes, bool to_the_end,
                                                Rooms* rooms);
  OnnxValues placeholders_for(const std::vector<Data>& inputs, bool with_sizes);
  void keep(const std::shared_ptr<const ModelPlan>& plan);

  const std::shared_ptr<const Catalog> catalog_;
  const std::vector<OnnxDeclaration> inputs_;
  const Convert convert_;
  const Options options_;

  std::mutex mutex_;            // It guards the rest, and is never held while a kernel is compiled, run or destroyed.
  Plans particular_, general_;  // The one that was used last comes first.
  std::weak_ptr<const ModelPlan> last_used_;
  ExtentsSeen seen_;
  bool may_have_general_ = true;
};

}  // namespace taut::detail
