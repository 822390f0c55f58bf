// Random schedules.
#include <fmt/ranges.h>

#include "tests/fuzz/code.h"
#include "tests/fuzz/nest.h"
#include "tests/fuzz/program.h"
#include "tests/support/differential.h"

namespace taut::fuzz {
namespace {

using detail::Formula;
using detail::Leaf;
using detail::LoopKind;
using detail::Placement;
using detail::StageData;

bool has_loop(std::span<const Leaf> loops, LoopKind kind) { return std::ranges::count(loops, kind, &Leaf::kind) > 0; }

// Draws one directive and applies it.
class Directive {
 public:
  Directive(RandomProgram& program, Choices& choose)
      : program_(program), s_(program.schedule), nest_(program), choose_(choose) {}

  void apply() {
    using Draw = void (Directive::*)();
    static constexpr std::array<std::pair<Draw, int>, 20> menu{{
        {&Directive::split, 18},         {&Directive::compute_at, 22},
        {&Directive::reorder, 10},       {&Directive::fuse, 8},
        {&Directive::tile, 3},           {&Directive::vectorize, 9},
        {&Directive::unroll, 3},         {&Directive::parallel, 4},
        {&Directive::compute_inline, 4}, {&Directive::compute_root, 1},
        {&Directive::store, 8},          {&Directive::cache_read, 6},
        {&Directive::cache_write, 4},    {&Directive::rfactor, 5},
        {&Directive::lay_out, 6},        {&Directive::limit_storage, 1},
        {&Directive::declare_scope, 1},  {&Directive::prefetch, 1},
        {&Directive::stream_stores, 6},  {&Directive::tile_in_registers, 6},
    }};
    std::vector<Draw> draws;
    for (const auto& [draw, weight] : menu) draws.insert(draws.end(), weight, draw);

    blind_ = choose_.chance(4);
    for (int attempt = 0; attempt < 12 && !made_; ++attempt) {
      const Draw draw = choose_.among(draws);
      tensor_ =
          choose_.among(blind_ && !program_.inputs.empty() && choose_.chance(10) ? program_.inputs : program_.stages);
      if (suits(!data().is_inlined())) (this->*draw)();
    }
  }

 private:
  const StageData& data(const Tensor& tensor) const { return nest_.data(tensor); }
  const StageData& data() const { return data(tensor_); }
  bool suits(bool condition) const { return blind_ || condition; }
  bool is_movable() const { return !data().is_output && (data().is_input() || data().formula.is_per_element()); }

  std::string stage_text(const Tensor& tensor) const { return "s[" + program_.variables.at(tensor) + "]"; }
  std::string loop_text(const Tensor& tensor, size_t position) const {
    return fmt::format("{}.loops()[{}]", stage_text(tensor), position);
  }
  std::string loop_text(size_t position) const { return loop_text(tensor_, position); }
  Axis loop(size_t position) const { return data().leaves[position].axis; }

  // The position of one of the stage's loops that suits.
  template <class Suitable>
  std::optional<size_t> any_loop(Suitable suitable) {
    std::vector<size_t> positions;
    for (size_t position = 0; position < data().leaves.size(); ++position) {
      if (suits(data().leaves[position].kind == LoopKind::serial && suitable(position))) positions.push_back(position);
    }
    return positions.empty() ? std::nullopt : std::optional(choose_.among(positions));
  }

  bool commutes() const { return data().formula.combiner().algebra == Algebra::commutative; }

  // Makes a call, which may give a new stage. One that is refused must leave the schedule as it was.
  void attempt(const std::string& text, const std::function<Tensor()>& call) {
    made_ = true;
    ++program_.calls;
    const Schedule before = s_;
    try {
      if (const Tensor added = call(); added.defined()) {
        program_.declare(program_.stages.emplace_back(added), text);
      } else {
        program_.script += "  " + text + ";\n";
      }
    } catch (const Error& error) {
      ++program_.refused_calls;
      program_.script += "  EXPECT_REFUSED(" + text + ");\n";
      if (test::is_internal(error)) program_.fault = error.what();
      if (fmt::to_string(fmt::streamed(before)) != fmt::to_string(fmt::streamed(s_))) {
        program_.fault = "a refused call changed the schedule: " + text;
      }
    }
  }

  void direct(const std::string& text, const std::function<void(const Stage&)>& call) {
    attempt(stage_text(tensor_) + "." + text, [&] {
      call(s_[tensor_]);
      return Tensor();
    });
  }

  int any_factor() { return blind_ ? choose_.between(-1, 40) : choose_.among({2, 2, 3, 3, 4, 4, 5, 8, 1, 7, 16}); }

  void split() {
    const auto position = any_loop([](size_t) { return true; });
    if (!position) return;
    const int count = any_factor();
    const bool by_parts = choose_.chance(20);
    const bool shifts = suits(data().formula.is<Formula::Map>()) && choose_.chance(20);
    direct(fmt::format("{}({}, {}{})", by_parts ? "split_parts" : "split", loop_text(*position), count,
                       shifts ? ", {.tail = Tail::shift}" : ""),
           [&](const Stage& stage) {
             const SplitOptions options{.tail = shifts ? Tail::shift : Tail::guard};
             by_parts ? stage.split_parts(loop(*position), count, options)
                      : stage.split(loop(*position), count, options);
           });
  }

  // A loop that has a serial one of its own kind directly inside.
  std::optional<size_t> any_pair() {
    const std::vector<Leaf>& loops = data().leaves;
    return any_loop([&](size_t k) {
      return k + 1 < loops.size() && loops[k + 1].kind == LoopKind::serial && loops[k].reduces == loops[k + 1].reduces;
    });
  }

  void fuse() {
    const auto outer = any_pair();
    if (!outer) return;
    const size_t inner = blind_ ? choose_.below(data().leaves.size()) : *outer + 1;
    direct(fmt::format("fuse({{{}, {}}})", loop_text(*outer), loop_text(inner)),
           [&](const Stage& stage) { stage.fuse({loop(*outer), loop(inner)}); });
  }

  void tile() {
    const auto y = any_pair();
    if (!y || !suits(!data().leaves[*y].reduces || commutes())) return;
    const size_t x = (*y + 1) % data().leaves.size();
    const int rows = any_factor();
    const int columns = any_factor();
    direct(fmt::format("tile({}, {}, {}, {})", loop_text(*y), loop_text(x), rows, columns),
           [&](const Stage& stage) { stage.tile(loop(*y), loop(x), rows, columns); });
  }

  void reorder() {
    const std::vector<Leaf>& loops = data().leaves;
    if (loops.size() < 2 ||
        !suits(!has_loop(loops, LoopKind::vectorized) || nest_.loops_with_attachments(tensor_) == 0)) {
      return;
    }
    std::vector<size_t> order(loops.size());
    for (size_t k = 0; k < order.size(); ++k) order[k] = k;
    for (int swaps = choose_.between(1, 3); swaps > 0; --swaps) {
      const size_t first = choose_.below(order.size() - 1);
      std::swap(order[first], order[first + 1 + choose_.below(order.size() - 1 - first)]);
    }
    std::vector<size_t> reducing;
    std::ranges::copy_if(order, std::back_inserter(reducing), [&](size_t k) { return loops[k].reduces; });
    if (!suits(commutes() || std::ranges::is_sorted(reducing))) return;

    std::vector<Axis> axes;
    std::vector<std::string> texts;
    for (const size_t position : order) {
      axes.push_back(loop(position));
      texts.push_back(loop_text(position));
    }
    direct(fmt::format("reorder({{{}}})", fmt::join(texts, ", ")), [&](const Stage& stage) { stage.reorder(axes); });
  }

  void vectorize() {
    if (!suits(!has_loop(data().leaves, LoopKind::vectorized) && !data().formula.is<Formula::Scatter>())) return;
    const auto position = any_loop([&](size_t k) {
      return k >= nest_.loops_with_attachments(tensor_) && extent_of(data(), loop(k)) &&
             (!data().leaves[k].reduces || commutes()) &&
             !has_loop(std::span(data().leaves).subspan(k), LoopKind::parallel);
    });
    if (!position) return;
    direct("vectorize(" + loop_text(*position) + ")", [&](const Stage& stage) { stage.vectorize(loop(*position)); });
  }

  // Makes a part of one loop the unrolled rows and a part of another the lanes, inside all the other loops.
  void tile_in_registers() {
    const auto is_plain = [](const Leaf& leaf) { return leaf.kind == LoopKind::serial && leaf.prefetches.empty(); };
    if (blind_ || !data().formula.is_per_element() || !std::ranges::all_of(data().leaves, is_plain)) {
      return;
    }
    for (const LoopKind kind : {LoopKind::unrolled, LoopKind::vectorized}) {
      const auto position =
          any_loop([&](size_t k) { return !data().leaves[k].reduces && k >= nest_.loops_with_attachments(tensor_); });
      if (!position) return;
      const int count = kind == LoopKind::unrolled ? choose_.between(1, 4) : choose_.among({4, 8, 4, 16, 2, 6});
      const size_t loops = data().leaves.size();
      direct(fmt::format("split({}, {})", loop_text(*position), count),
             [&](const Stage& stage) { stage.split(loop(*position), count); });
      if (data().leaves.size() == loops) return;
      for (size_t k = *position + 1; k < loops; ++k) {
        direct(fmt::format("reorder({{{}, {}}})", loop_text(k + 1), loop_text(k)),
               [&](const Stage& stage) { stage.reorder({loop(k + 1), loop(k)}); });
      }
      direct((kind == LoopKind::unrolled ? "unroll(" : "vectorize(") + loop_text(loops) + ")", [&](const Stage& stage) {
        kind == LoopKind::unrolled ? stage.unroll(loop(loops)) : stage.vectorize(loop(loops));
      });
    }
    if (choose_.chance(50)) direct("stream_stores()", [](const Stage& stage) { stage.stream_stores(); });
  }

  void unroll() {
    const auto position = any_loop([&](size_t k) { return extent_of(data(), loop(k)).value_or(99) <= 4; });
    if (!position) return;
    direct("unroll(" + loop_text(*position) + ")", [&](const Stage& stage) { stage.unroll(loop(*position)); });
  }

  void parallel() {
    const auto position = any_loop([&](size_t k) {
      return !data().leaves[k].reduces && !has_loop(std::span(data().leaves).first(k), LoopKind::vectorized);
    });
    if (!position || !suits(!nest_.is_slid_over(tensor_))) return;
    direct("parallel(" + loop_text(*position) + ")", [&](const Stage& stage) { stage.parallel(loop(*position)); });
  }

  void place(std::string_view name, Stage (Stage::*primitive)(const Stage&, const Axis&, Location) const,
             const Site& site) {
    direct(
        fmt::format("{}({}, {})", name, stage_text(site.stage), loop_text(site.stage, site.depth - 1)),
        [&](const Stage& stage) { (stage.*primitive)(s_[site.stage], nest_.loop_at(site).axis, Location::current()); });
  }

  void compute_at() {
    if (!suits(is_movable() && data().computed.value.kind == Placement::Kind::root)) return;
    const std::vector<Tensor> readers =
        blind_ ? std::vector{choose_.among(program_.stages)} : nest_.readers_past_inlining(tensor_);
    if (readers.empty()) return;
    std::vector<Site> sites = nest_.sites_inside(readers[0]);
    for (const Tensor& reader : readers) {
      sites.erase(std::ranges::mismatch(sites, nest_.sites_inside(reader)).in1, sites.end());
    }
    const auto is_vectorized = [&](const Site& site) {
      return !blind_ && nest_.loop_at(site).kind == LoopKind::vectorized;
    };
    sites.erase(std::ranges::find_if(sites, is_vectorized), sites.end());
    if (!sites.empty()) place("compute_at", &Stage::compute_at, choose_.among(sites));
  }

  void store() {
    std::vector<Site> sites = nest_.sites_around(tensor_);
    if (!suits(!sites.empty())) return;
    const auto is_parallel = [&](const Site& site) {
      return !blind_ && nest_.loop_at(site).kind == LoopKind::parallel;
    };
    const auto innermost_parallel = std::find_if(sites.rbegin(), sites.rend(), is_parallel);
    if (innermost_parallel != sites.rend()) {
      sites.erase(sites.begin(), innermost_parallel.base() - 1);
    } else if (sites.size() < 2 || choose_.chance(40)) {
      return direct("store_root()", [](const Stage& stage) { stage.store_root(); });
    }
    place("store_at", &Stage::store_at, choose_.among(sites));
  }

  void compute_inline() {
    const StageData& stage = data();
    const detail::Storage& storage = stage.storage;
    const bool has_layout = storage.order || !storage.alignments.empty() || !storage.paddings.empty() ||
                            storage.capacity || storage.keep_box;
    const bool is_untouched =
        !stage.loops_changed && !stage.stored && !has_layout && nest_.loops_with_attachments(tensor_) == 0;
    if (!suits(is_movable() && stage.formula.is<Formula::Map>() && is_untouched)) return;
    direct("compute_inline()", [](const Stage& inlined) { inlined.compute_inline(); });
  }

  void compute_root() {
    if (suits(!data().stored && !data().is_output)) {
      direct("compute_root()", [](const Stage& stage) { stage.compute_root(); });
    }
  }

  void cache_read() {
    const std::vector<Tensor> sources = blind_ ? program_.stages : data().formula.sources();
    if (sources.empty() || !suits(!data().formula.is<Formula::Extern>())) return;
    const Tensor source = choose_.among(sources);
    if (!program_.variables.contains(source) || !suits(data(source).computed.value.kind != Placement::Kind::at)) return;
    const std::vector<Tensor> readers = choose_.chance(30) ? nest_.readers_of(source) : std::vector{tensor_};
    attempt(fmt::format("s.cache_read({}, \"local\", {})", program_.variables.at(source), program_.braced(readers)),
            [&] { return s_.cache_read(source, "local", readers); });
  }

  void cache_write() {
    if (!suits(data().formula.is_per_element())) return;
    attempt(fmt::format("s.cache_write({}, \"local\")", program_.variables.at(tensor_)),
            [&] { return s_.cache_write(tensor_, "local"); });
  }

  void rfactor() {
    const Formula& formula = data().formula;
    if (!suits(formula.is<Formula::Reduction>() && formula.combiner().algebra != Algebra::sequential)) return;
    const auto position = any_loop([&](size_t k) { return data().leaves[k].reduces; });
    if (!position) return;
    attempt(fmt::format("s.rfactor({}, {})", program_.variables.at(tensor_), loop_text(*position)),
            [&] { return s_.rfactor(tensor_, loop(*position)); });
  }

  void lay_out() {
    const int rank = tensor_.rank();
    if (rank == 0 || !suits(is_movable())) return;
    const int d = choose_.below(rank);
    const int other = (d + 1) % rank;
    const int factor = any_factor();
    const int offset = choose_.below(std::max(factor, 1));
    const auto axis = [&](int k) { return fmt::format("{}.axis({})", stage_text(tensor_), k); };
    switch (choose_.below(rank == 1 ? 2 : 4)) {
      case 0: return direct("keep_box()", [](const Stage& stage) { stage.keep_box(); });
      case 1:
        return direct(fmt::format("pad_storage({}, {})", axis(d), factor),
                      [&](const Stage& stage) { stage.pad_storage(stage.axis(d), factor); });
      case 2:
        return direct(fmt::format("storage_align({}, {}, {})", axis(d), factor, offset),
                      [&](const Stage& stage) { stage.storage_align(stage.axis(d), factor, offset); });
      default:
        return direct(fmt::format("reorder_storage({{{}, {}}})", axis(other), axis(d)),
                      [&](const Stage& stage) { stage.reorder_storage({stage.axis(other), stage.axis(d)}); });
    }
  }

  // With symbolic sizes a capacity that is too small would fail the run, and that is no fault.
  int any_capacity() { return program_.given.sizes.empty() && choose_.chance(30) ? 64 : 1'000'000; }

  void limit_storage() {
    if (!suits(is_movable())) return;
    const int elements = any_capacity();
    direct(fmt::format("set_buffer_size({})", elements), [&](const Stage& stage) { stage.set_buffer_size(elements); });
  }

  void prefetch() {
    const std::vector<Tensor> sources = data().formula.sources();
    const auto position = any_loop([](size_t) { return true; });
    if (sources.empty() || !position) return;
    const Tensor source = choose_.among(sources);
    if (!program_.variables.contains(source) || !suits(data(source).computed.value.kind == Placement::Kind::root)) {
      return;
    }
    const int distance = any_factor();
    direct(fmt::format("prefetch({}, {}, {})", program_.variables.at(source), loop_text(*position), distance),
           [&](const Stage& stage) { stage.prefetch(source, loop(*position), distance); });
  }

  void stream_stores() {
    const auto has_lanes = [](const Leaf& leaf) { return leaf.kind == LoopKind::vectorized && !leaf.reduces; };
    if (!suits(std::ranges::any_of(data().leaves, has_lanes))) return;
    direct("stream_stores()", [](const Stage& stage) { stage.stream_stores(); });
  }

  void declare_scope() {
    if (!suits(data().storage.scope == "local")) return;
    const int bytes = 8 * any_capacity();
    attempt(fmt::format("s.declare_scope(\"local\", {{.capacity = {}, .alignment = 128}})", bytes), [&] {
      s_.declare_scope("local", {.capacity = bytes, .alignment = 128});
      return Tensor();
    });
  }

  RandomProgram& program_;
  Schedule& s_;
  const Nest nest_;
  Choices& choose_;
  Tensor tensor_;
  bool blind_ = false;
  bool made_ = false;
};

}  // namespace

void apply_directives(RandomProgram& program, std::vector<Tape>& tapes) {
  program.schedule = Schedule(program.outputs);
  program.script += "  Schedule s(" + program.braced(program.outputs) + ");\n";
  std::erase_if(program.inputs,
                [&](const Tensor& input) { return !program.schedule->stages.contains(input.shared().get()); });
  for (Tape& tape : tapes) {
    Choices choose(tape);
    Directive(program, choose).apply();
  }
}

}  // namespace taut::fuzz
