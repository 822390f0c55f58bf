// The graph is written out with numbers for its stages, nodes and variables, and that text is hashed. Results that
// users keep are found by it, so a change to the text needs a new version of their format.
#include "autoschedule/search/graph_key.h"

#include <fmt/ranges.h>

#include "codegen/cpu/object_cache.h"
#include "runtime/layout.h"
#include "schedule/stage_data.h"
#include "schedule/trace.h"

namespace taut::detail {
namespace {

class GraphWriter {
 public:
  explicit GraphWriter(const ScheduleData& schedule) : schedule_(schedule) {}

  void write(const Tensor& stage) {
    const Formula& formula = stage->formula;
    std::vector<Expr> roots = as_exprs(formula.axes);
    for (const Tuple& more : {as_exprs(formula.reduction_axes()), stage.shape(), formula.expressions()}) {
      roots.insert(roots.end(), more.begin(), more.end());
    }
    std::erase_if(nodes_, [](const auto& entry) { return !is_size(entry.first); });
    for (const Expr& node : post_order(roots)) write(node);
    for (const Tensor& input : formula.whole_inputs()) text += fmt::format("{} ", schedule_.stage_of(input).number);
    const auto* scan = formula.as<Formula::Scan>();
    text += fmt::format("= {} {} {}\n", numbers_of(roots), static_cast<int>(formula.combiner().algebra),
                        scan && scan->reverse);
  }

  std::string text;

 private:
  void write(const Expr& node) {
    if (!nodes_.try_emplace(node, written_).second) return;
    ++written_;
    const size_t source = node->op == Op::read ? schedule_.stage_of(tensor_of(node)).number : 0;
    text += fmt::format("{} {} {} {} {};", op_name(node->op), name_of(node->type), node->payload, source,
                        numbers_of(node->operands));
  }

  std::vector<size_t> numbers_of(const std::vector<Expr>& nodes) const {
    std::vector<size_t> numbers;
    for (const Expr& node : nodes) numbers.push_back(nodes_.at(node));
    return numbers;
  }

  const ScheduleData& schedule_;
  std::unordered_map<Expr, size_t> nodes_;
  size_t written_ = 0;
};

}  // namespace

std::string key_of_schedule(const Schedule& schedule) {
  GraphWriter writer(*schedule.shared());
  for (size_t k = 0; k < schedule->graph_stages; ++k) writer.write(schedule->by_number[k]);
  const auto nameless = std::make_shared<TraceData>(*schedule.trace().shared());
  for (TraceData::GraphStage& stage : nameless->graph) stage.name.clear();
  for (Instruction& instruction : nameless->instructions) {
    std::ranges::fill(instruction.new_loops, "");
    std::ranges::fill(instruction.new_stages, "");
  }
  return hash_text(writer.text + Trace(nameless).to_text());
}

}  // namespace taut::detail
