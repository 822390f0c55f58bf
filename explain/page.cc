// The explanation as one page of HTML, which needs no script and no other file.
#include <fmt/ranges.h>

#include <algorithm>
#include <ranges>

#include "explain/accesses.h"
#include "explain/explain.h"
#include "explain/picture.h"
#include "runtime/run_compiler.h"
#include "te/expr/print.h"

namespace taut {
namespace detail {
namespace {

constexpr std::string_view style = R"(
:root { color-scheme: light dark; --page: #fff; --ink: #1d2430; --faint: #667085; --line: #dde2ea; --tensor: #eef1f5;
  --read: #1769c4; --partly: #8fb9ea; --computed: #f0962a; --held: #b3bdcc; }
@media (prefers-color-scheme: dark) { :root { --page: #14171d; --ink: #e3e7ee; --faint: #98a2b3; --line: #2e3542;
  --tensor: #222833; --read: #5aa5f5; --partly: #34608f; --held: #566176; } }
body { font: 15px/1.5 system-ui, sans-serif; color: var(--ink); background: var(--page); max-width: 980px;
  margin: 0 auto; padding: 8px 24px 48px; }
h1 { font-size: 24px; } h2 { font-size: 18px; margin: 32px 0 8px; } a { color: var(--read); text-decoration: none; }
h2 small, figcaption small, .note, .remark, th { color: var(--faint); font-weight: 400; }
h2 small, .note, th, figcaption, .legend { font-size: 13px; }
.warning { border-left: 4px solid var(--computed); padding: 4px 12px; overflow-wrap: anywhere; }
.scrolls, pre { overflow-x: auto; } table { border-collapse: collapse; width: 100%; }
th, td { padding: 5px 10px; border-bottom: 1px solid var(--line); text-align: right; white-space: nowrap;
  font-variant-numeric: tabular-nums; }
th:nth-child(-n+2), td:nth-child(-n+2) { text-align: left; }
pre { font: 13px/1.5 ui-monospace, monospace; background: var(--tensor); padding: 12px 16px; border-radius: 6px; }
ul { margin: 8px 0 16px; padding-left: 20px; font-size: 14px; overflow-wrap: anywhere; }
.pictures { display: grid; grid-template-columns: repeat(auto-fill, minmax(280px, 1fr)); gap: 12px 20px; }
figure { margin: 0; } figcaption { margin: 0 0 6px 15.2%; } figcaption small { display: block; font-size: 11px; }
svg { width: 100%; overflow: visible; } svg text { font-size: 9px; fill: var(--faint); }
path { shape-rendering: crispEdges; } .grid { stroke: var(--page); stroke-width: .5; shape-rendering: auto; }
.tensor { fill: var(--tensor); background: var(--tensor); } .gap { fill: var(--page); }
.read { fill: var(--read); background: var(--read); } .held { fill: var(--held); background: var(--held); }
.computed { fill: var(--computed); background: var(--computed); }
.partly { fill: var(--partly); background: var(--partly); }
.legend { margin: 8px 0 0; } .legend span { margin-right: 18px; white-space: nowrap; }
.legend i { display: inline-block; width: 11px; height: 11px; margin-right: 6px; vertical-align: -1px; }
)";

constexpr std::string_view legend = R"(<p class="legend"><span><i class="read"></i>read</span>
<span><i class="partly"></i>partly read</span> <span><i class="computed"></i>computed, not read</span>
<span><i class="held"></i>only held</span> <span><i class="tensor"></i>the rest of the tensor</span></p>)";

std::string escaped(std::string_view text) {
  std::string result;
  for (const char c : text) {
    switch (c) {
      case '&': result += "&amp;"; break;
      case '<': result += "&lt;"; break;
      case '>': result += "&gt;"; break;
      case '"': result += "&quot;"; break;
      default: result += c;
    }
  }
  return result;
}

std::string note(std::string_view text) { return fmt::format("<p class=\"note\">{}</p>\n", escaped(text)); }

// The loops of the whole plan, with the element that each nest writes and those that it reads.
class Outline {
 public:
  explicit Outline(const Plan& plan) : plan_(plan) { add_level({}, 0); }

  const std::string& html() const { return html_; }

 private:
  // The stages that are stored or computed at a level, producers first.
  void add_level(const LoopLevel& level, size_t indent) {
    for (const Realization& realization : std::views::reverse(plan_.realizations)) {
      const StageData& stage = *realization.stage;
      if (stage.is_input()) continue;
      if (realization.stored == level && !stage.has_fixed_storage()) {
        const RegionData& region = realization.region;
        add_line(indent, "hold", fmt::format("{}[{}]", stage.name(), fmt::join(print_(region.extents), " x ")),
                 region.is_box ? "a box" : "slots");
      }
      if (realization.computed != level) continue;
      if (stage.formula.is<Formula::Extern>()) {
        add_line(indent, "call", stage.name());
      } else {
        for (const Nest& nest : realization.nests) add_nest(nest, indent);
      }
    }
  }

  void add_nest(const Nest& nest, size_t indent) {
    for (size_t depth = 0; depth <= nest.loops.size(); ++depth) {
      for (const Guard& guard : nest.guards) {
        if (guard.depth == depth) add_line(indent++, "if", print_(guard.condition) + ":");
      }
      add_level({&nest, depth}, indent);
      if (depth == nest.loops.size()) break;
      const Loop& loop = nest.loops[depth];
      if (loop.extent.as_int() == 1) continue;  // Its variable has been replaced by 0.
      add_line(indent++, "for", fmt::format("{} < {}:", print_(loop.variable), print_(loop.extent)),
               loop.kind == LoopKind::serial ? "" : kind_name(loop.kind));
    }
    if (nest.kind == Nest::Kind::rounds) return;
    add_line(indent, nest.kind == Nest::Kind::map ? "compute" : "update",
             element_text(nest.realization->stage->name(), print_(nest.indices)));
    for (const Access& access : nest.accesses) {
      add_line(indent + 1, "from", element_text(tensor_of(access.read).name(), print_(indices_of(access.read))));
    }
  }

  void add_line(size_t indent, std::string_view keyword, const std::string& text, std::string_view remark = {}) {
    for (const std::string& binding : print_.take_bindings()) add_line(indent, "let", binding);
    html_ += fmt::format("{}<b>{}</b> {}", std::string(2 * indent, ' '), keyword, escaped(text));
    html_ += remark.empty() ? "\n" : fmt::format("  <span class=\"remark\"># {}</span>\n", remark);
  }

  const Plan& plan_;
  Printer print_;
  std::string html_;
};

std::string warnings_of(const Explanation& explanation) {
  std::string html;
  for (const WorkWarning& warning : explanation.warnings) {
    html += fmt::format("<p class=\"warning\"><b>Warning</b> {}<br><b>Hint</b> {}</p>\n",
                        escaped(warning_text(warning)), escaped(warning.hint));
  }
  return html;
}

std::string table_of(const Explanation& explanation) {
  std::string html =
      "<div class=\"scrolls\"><table>\n<tr><th>Stage<th>Computed at<th>Iterations<th>Held<th>Most read at once"
      "<th>Computed<th>Read<th>Recompute factor\n";
  for (size_t s = 0; const StageExplanation& stage : explanation.stages) {
    html += fmt::format(
        "<tr><td><a href=\"#stage{1}\">{2}</a><td>{3}<td>{0}{4}<td>{5}<td>{0}{6}<td>{0}{7}<td>{0}{8}<td>{0}{9:.2f}\n",
        caveats_of(stage).empty() ? "" : "~", s++, escaped(stage.tensor.name()), escaped(stage.computed_at),
        with_commas(stage.iterations), with_commas(stage.held), with_commas(stage.most_read),
        with_commas(stage.computed), with_commas(stage.read), stage.recompute_factor);
  }
  return html + "</table></div>\n" +
         note(
             "In elements. Read sums the distinct elements that each iteration reads. The recompute factor is what "
             "is computed, over the distinct elements that the whole run reads.");
}

std::string figure_of(std::string_view title, Snapshot& snapshot, const Realization& realization,
                      const std::vector<int64_t>& shape) {
  std::vector<std::string> values;
  const std::vector<Loop>& loops = realization.around.loops;
  for (size_t l = 0; l < loops.size(); ++l) {
    if (loops[l].extent.as_int() != 1) {
      values.push_back(fmt::format("{} = {}", loops[l].variable, snapshot.iteration[l]));
    }
  }
  return fmt::format(
      "<figure><figcaption><b>{}</b> {}<small>{} read, {} computed, {} held</small></figcaption>\n{}</figure>\n", title,
      escaped(fmt::format("{}", fmt::join(values, ", "))), with_commas(snapshot.read.merge()),
      with_commas(snapshot.computed.merge()), with_commas(snapshot.held.merge()), draw(snapshot, shape));
}

std::string axes_text(size_t begin, size_t end) {
  return end - begin == 1 ? fmt::format("axis {}", begin) : fmt::format("axes {} to {}", begin, end - 1);
}

// Three iterations are enough to show a steady state and both borders.
std::string pictures_of(const Realization& realization, const Plan& plan, const Sizes& sizes, int64_t work_limit) {
  FootprintCounter counter(realization, plan, sizes);
  if (counter.has_indices_from_data()) return note("No picture: data decides which elements are read.");

  std::string figures;
  std::vector<Iteration> shown;
  for (const auto& [title, share] : {std::pair{"First", 0.0}, {"Middle", 0.5}, {"Last", 1.0}}) {
    std::optional<Snapshot> snapshot = counter.snapshot(share, work_limit);
    if (!snapshot || std::ranges::find(shown, snapshot->iteration) != shown.end()) continue;
    shown.push_back(snapshot->iteration);
    const bool runs_once = snapshot->iteration.empty();
    figures += figure_of(runs_once ? "Once" : title, *snapshot, realization, counter.shape());
    if (runs_once) break;
  }
  if (figures.empty()) return note("No picture: nothing is read, or one iteration is past the work limit.");

  std::string key = "Above, the whole tensor. Below, a close-up of what is held, with long gaps cut out.";
  if (const size_t rows = row_axes_of(counter.shape()); rows > 0) {
    key += fmt::format(" Down: {}. Across: {}.", axes_text(0, rows), axes_text(rows, counter.shape().size()));
  }
  return fmt::format("<div class=\"pictures\">\n{}</div>\n{}\n{}", figures, legend, note(key));
}

std::string section_of(size_t number, const StageExplanation& stage, const Plan& plan, const Sizes& sizes,
                       int64_t work_limit) {
  std::string html = fmt::format("<section id=\"stage{}\">\n<h2>{} <small>at {}</small></h2>\n<ul>\n", number,
                                 escaped(stage.tensor.name()), escaped(stage.computed_at));
  for (const std::string& reason : stage.reasons) html += fmt::format("<li>{}\n", escaped(reason));
  html += "</ul>\n";
  if (stage.accesses) html += note(accesses_text(*stage.accesses));
  for (const std::string& caveat : caveats_of(stage)) html += note(caveat);
  for (const Realization* realization : plan.realized.at(stage.tensor.shared().get())) {
    if (!realization->stage->has_fixed_storage()) html += pictures_of(*realization, plan, sizes, work_limit);
  }
  return html + "</section>\n";
}

std::string page_of(const Schedule& schedule, const ExplainOptions& options, Location where) {
  const Sizes sizes(options.sizes, where);
  const Bounds bounds = infer_bound(schedule, options.bounds);
  const Plan& plan = *bounds.shared();
  Explanation explanation = explain(plan, sizes, options.work_limit);
  count_accesses(schedule, options.bounds, sizes, explanation, where);

  std::vector<std::string> outputs;
  for (const Tensor& output : plan.schedule.outputs) outputs.push_back(escaped(output.name()));
  std::string html = fmt::format(
      "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
      "<meta name=\"viewport\" content=\"width=device-width\">\n"
      "<title>The schedule of {0}</title>\n<style>{1}</style>\n<h1>The schedule of {0}</h1>\n{2}"
      "<h2>Loops</h2>\n<pre>{3}</pre>\n",
      fmt::join(outputs, ", "), style, warnings_of(explanation) + table_of(explanation), Outline(plan).html());
  for (size_t s = 0; s < explanation.stages.size(); ++s) {
    html += section_of(s, explanation.stages[s], plan, sizes, options.work_limit);
  }
  return html + "</html>\n";
}

}  // namespace
}  // namespace detail

std::string explain_as_html(const Schedule& schedule, const ExplainOptions& options, Location where) {
  return detail::run_compiler(where, [&] { return detail::page_of(schedule, options, where); });
}

}  // namespace taut
