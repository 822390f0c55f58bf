#include "tests/fuzz/judge.h"

#include <fmt/ostream.h>
#include <taut/explain.h>

#include <iomanip>
#include <sstream>

#include "codegen/build.h"
#include "lower/program.h"
#include "schedule/stage_data.h"
#include "schedule/trace.h"
#include "tests/fuzz/arguments.h"
#include "tests/fuzz/keep.h"
#include "tests/support/dependencies.h"
#include "tests/support/stand_ins.h"

namespace taut::fuzz {
namespace {

using test::Fence;
using test::Reference;
using Kind = test::Verdict::Kind;

// Most proofs need far fewer operations than the first limit.
constexpr int64_t first_operation_limit = 20'000;
constexpr int64_t last_operation_limit = 20'000'000;
// With products of sizes isl may take minutes only to say that it cannot tell. The checked kernel covers those reads.
constexpr int64_t last_limit_if_not_affine = 100'000;

// Ends the judging of a program.
struct Fault : std::runtime_error {
  using runtime_error::runtime_error;
};

// Every result of every stage that can be an output.
std::vector<Tensor> all_results_under(const std::vector<Tensor>& outputs) {
  std::vector<Tensor> results;
  const test::Dependencies graph = test::dependencies_of(outputs);
  const Schedule schedule(outputs);
  for (const Tensor& stage : schedule.tensors()) {
    const bool is_of_a_round =
        !graph.rounds.at(stage.shared().get()).empty() || schedule->stage_of(stage).computed_into;
    if (stage->formula.is_input() || stage->formula.is<detail::Formula::States>() || is_of_a_round) continue;
    for (int r = 0; r < std::ssize(stage->types); ++r) results.emplace_back(stage.shared(), r);
  }
  return results;
}

// Whether no size, no data and no bit of an index has a say in what is read. This does not take the verifier's word for
// it.
bool is_affine(const std::vector<Tensor>& outputs) {
  using detail::Op;
  const auto has_data = [](const Expr& e) { return e->has_data; };
  const auto steers_by_data = [&](const Expr& e) {
    const bool is_lazy = e->op == Op::select || e->op == Op::logical_and || e->op == Op::logical_or;
    return is_lazy ? has_data(e->operands[0]) : e->op == Op::read && std::ranges::any_of(e->operands, has_data);
  };
  const auto takes_bits_of_an_index = [](const Expr& e) {
    return detail::op_traits(e->op).kind == detail::OpClass::bitwise && !e->has_data;
  };
  const auto loops_by_data = [&](const auto& definition) {
    const detail::Formula& formula = definition->formula;
    return has_data(formula.where()) || std::ranges::any_of(formula.targets(), has_data) ||
           std::ranges::any_of(formula.ranges(), [&](const auto& range) { return has_data(range.extent()); });
  };
  const test::Dependencies graph = test::dependencies_of(outputs);
  return graph.sizes.empty() && std::ranges::none_of(graph.nodes, steers_by_data) &&
         std::ranges::none_of(graph.nodes, takes_bits_of_an_index) &&
         std::ranges::none_of(graph.definitions, loops_by_data);
}

// Where a range depends on an axis, a fuse or a split into parts multiplies two loops' variables. The loops may
// have gone to a cache or a partial result since.
bool multiplies_loops(const Schedule& schedule) {
  return std::ranges::any_of(schedule->stages, [](const auto& entry) {
    const detail::StageData& stage = entry.second;
    const auto varies = [](const detail::ReduceRange& range) { return range.extent()->has_axis; };
    const auto takes_an_extent = [](const detail::Relation& relation) {
      const auto* split = std::get_if<detail::Split>(&relation);
      return !split || split->by == detail::Split::By::parts;
    };
    return std::ranges::any_of(stage.definition->formula.ranges(), varies) &&
           (std::ranges::any_of(stage.relations, takes_an_extent) || !stage.caches.empty());
  });
}

bool has_precomputed_stage(const Schedule& schedule) {
  return std::ranges::any_of(schedule.tensors(), [&](const Tensor& tensor) {
    return schedule->stage_of(tensor).is_input() && !tensor->formula.is_input();
  });
}

std::optional<Schedule> without_windows(const Schedule& schedule) {
  Schedule copy = schedule;
  bool had_one = false;
  for (auto& [definition, stage] : copy->stages) {
    had_one = had_one || stage.stored.has_value();
    stage.stored.reset();
  }
  return had_one ? std::optional(std::move(copy)) : std::nullopt;
}

// The directives, and then the loops or the refusal.
std::string program_text(const Schedule& schedule, const std::vector<Tensor>& arguments, Device device) {
  std::ostringstream text;
  text << schedule;
  try {
    text << lower(schedule, arguments, {.device = device});
  } catch (const Error& error) {
    if (test::is_internal(error)) throw;
    text << "refused";  // Its words may quote the line of a directive, which a replay does not have.
  }
  return text.str();
}

bool has_primitive(const Schedule& schedule, detail::Primitive primitive) {
  return std::ranges::count(schedule.trace()->instructions, primitive, &detail::Instruction::primitive) > 0;
}

// A kernel must throw for an element that fails, unless the outputs are the same whatever value that element had.
Reference reference_for(const std::vector<Tensor>& arguments, const test::Given& given) {
  Reference strict = test::evaluate_reference(arguments, given);
  if (!strict.error) return strict;
  Reference lenient = test::evaluate_with_stand_in(arguments, given, 0);
  const auto is_same = [](const Array& a, const Array& b) { return !test::first_difference(a, b, 0); };
  for (const int64_t stand_in : {0, 1, 2, -1, 127, -128}) {
    const Reference other = test::evaluate_with_stand_in(arguments, given, stand_in);
    if (other.error || !std::ranges::equal(other.arrays, lenient.arrays, is_same)) return strict;
  }
  return lenient;
}

bool has_recurrence(const RandomProgram& program) {
  return std::ranges::any_of(program.stages, [](const Tensor& stage) { return stage->formula.is_of_recurrence(); });
}

void count_gpu_features(const Program& program, Counts& counts) {
  const std::string text = fmt::to_string(fmt::streamed(program));
  const auto has = [&](const char* word) { return text.find(word) != std::string::npos ? 1 : 0; };
  const auto has_threads = [](const auto& unit) { return unit->launch && unit->launch->threads > 1; };
  counts.threaded_programs = std::ranges::any_of(program->units, has_threads) ? 1 : 0;
  counts.programs_with_barriers = has("barrier\n");
  counts.shuffling_programs = has("shuffle_down(");
  counts.atomic_programs = has("atomic ");
  counts.asynchronous_programs = has("early ");
}

class Judge {
 public:
  Judge(const RandomProgram& program, Outcome& outcome)
      : program_(program),
        arguments_(program.arguments()),
        reference_(reference_for(arguments_, program.given)),
        outcome_(outcome) {}

  void run() {
    const auto [rounds_a_product, approximates] = reference_.inexactness;
    const bool is_inexact = rounds_a_product || approximates;
    // precompute always has strict floats, so in the default mode it may change the last bit.
    const BuildOptions plain_options{.strict_floats = is_inexact && has_precomputed_stage(program_.schedule)};
    const BuildOptions checked_options{.checked = true, .strict_floats = true};

    if (program_.device != Device::cpu) return run_on_gpu(plain_options);
    check_replay();
    Kernel plain;
    try {
      plain = build(program_.schedule, arguments_, plain_options);
    } catch (const Error& error) {
      return accept_refusal(error);
    }
    const Kernel checked = build(program_.schedule, arguments_, checked_options);
    outcome_.counts.inexact_programs = is_inexact && !plain_options.strict_floats ? 1 : 0;
    outcome_.counts.packing_programs = has_primitive(program_.schedule, detail::Primitive::pack) ? 1 : 0;
    outcome_.counts.precomputing_programs = has_precomputed_stage(program_.schedule) ? 1 : 0;

    check_bounds();
    check_values(checked, checked_options, {Fence::after});
    check_explanation(checked);
    check_windows(checked, checked_options);
    check_values(plain, plain_options, {Fence::before, Fence::after});
    check_other_arguments(plain, plain_options);
    keep_if_asked(program_, plain, plain_options, reference_);
    outcome_.counts.recurring_programs = has_recurrence(program_) ? 1 : 0;
    for (const SimulatedCopyEngine& engine : program_.engines) {
      if (engine.in_flight() > 0) throw Fault(engine.name() + " has a transfer that was never waited for");
    }
  }

 private:
  // Bound inference is the same as for a CPU, and the simulated device checks each access.
  void run_on_gpu(BuildOptions options) {
    options.device = Device::simulated;
    options.seed = program_.script.size();
    const bool is_thorough = program_.script.size() % 8 == 1;
    if (is_thorough) check_replay();
    Program lowered;
    try {
      lowered = lower(program_.schedule, arguments_, options);
    } catch (const Error& error) {
      return accept_refusal(error);
    }
    count_gpu_features(lowered, outcome_.counts);
    const Kernel kernel = detail::compile(lowered);
    check_values(kernel, options, {Fence::before});
    if (is_thorough) check_values(kernel, options, {Fence::after});  // These arrays are not aligned.
    if (program_.script.size() % 3 == 0) check_other_arguments(kernel, options);
    keep_if_asked(program_, kernel, options, reference_);
  }

  void accept_refusal(const Error& error) {
    if (test::is_internal(error)) throw Fault(error.what());
    // This throws if the graph is to blame. The reference sees no bad read in a body that runs in no round.
    const auto may_run_no_round = [](const Tensor& stage) {
      const auto* recurrence = stage->formula.as<detail::Formula::Recurrence>();
      return recurrence && (recurrence->may_stop() || recurrence->ranges[0].end.as_int().value_or(0) == 0);
    };
    if (!reference_.may_fail && std::ranges::none_of(program_.stages, may_run_no_round)) {
      lower(Schedule(program_.outputs), arguments_);
    }
    outcome_.kind = Kind::refused;
    outcome_.detail = error.cause();
    outcome_.refused_at = error.place().text();
  }

  void check_replay() const {
    Schedule replayed(program_.outputs);
    replayed.replay(Trace::from_text(program_.schedule.trace().to_text()), program_.code);
    const std::string expected = program_text(program_.schedule, arguments_, program_.device);
    const std::string found = program_text(replayed, arguments_, program_.device);
    if (found != expected) throw Fault(fmt::format("the replayed trace gives\n{}\nand not\n{}", found, expected));
  }

  void check_values(const Kernel& kernel, const BuildOptions& options, std::initializer_list<Fence> sides) const {
    const auto [rounds_a_product, approximates] = reference_.inexactness;
    const bool is_exact = !approximates && (options.strict_floats || !rounds_a_product);
    const Reference expected = is_exact ? reference_ : unscheduled_result(options.strict_floats);
    const test::Trial trial(arguments_, program_.given);
    for (const Fence side : sides) {
      if (const auto fault = trial.fault_of(kernel, expected, side)) {
        throw Fault(fmt::format("the {} kernel with {} floats, against {}: {}", options.checked ? "checked" : "plain",
                                options.strict_floats ? "strict" : "default",
                                is_exact ? "the reference" : "the unscheduled kernel", *fault));
      }
    }
  }

  // No tolerance would be sound where the reference is inexact, because `floor`, `%` or a comparison can make anything
  // of a last bit. But no schedule may change that bit, so the values must equal those of no schedule at all.
  Reference unscheduled_result(bool strict_floats) const {
    // As outputs, all stages are computed whole. So this fails exactly if some element of some stage does.
    std::vector<Tensor> outputs = program_.outputs, arguments = arguments_;
    for (const Tensor& result : all_results_under(program_.outputs)) {
      if (detail::contains(outputs, result)) continue;
      outputs.push_back(result);
      arguments.push_back(result);
    }
    std::vector<Array> arrays = test::arrays_for(arguments, program_.given);
    try {
      build(Schedule(outputs), arguments, {.strict_floats = strict_floats, .device = program_.device}).run(arrays);
    } catch (const Error& error) {
      if (test::is_internal(error)) throw;
      return {.may_fail = true};
    }
    arrays.resize(arguments_.size());
    return {.arrays = arrays, .may_fail = reference_.may_fail && has_recurrence(program_)};  // Its body was not whole.
  }

  // Each of the two takes another compilation, so only some programs get the first.
  void check_other_arguments(const Kernel& plain, BuildOptions options) {
    if (reference_.may_fail || reference_.inexactness.approximates) return;
    const std::vector<Array> expected = test::arrays_for(arguments_, program_.given);
    plain.run(expected);
    if (program_.script.size() % 4 == 0) {
      outcome_.counts.programs_on_views = 1;
      if (const auto fault = fault_on_views(program_, plain, expected)) throw Fault(*fault);
    }
    const std::optional<InPlace> update = any_update_in_place(program_);
    if (!update) return;
    options.in_place = {*update};
    Kernel updating;
    try {
      updating = build(program_.schedule, arguments_, options);
    } catch (const Error& error) {
      if (test::is_internal(error)) throw;
      return;  // A read is in the way.
    }
    outcome_.counts.programs_in_place = 1;
    if (const auto fault = fault_in_place(program_, updating, *update, expected)) throw Fault(*fault);
  }

  void check_bounds() {
    const Bounds bounds = infer_bound(program_.schedule);
    Verification verification = verify_bounds(bounds, {.operation_limit = first_operation_limit});
    const bool must_be_proved = is_affine(program_.outputs) && !multiplies_loops(program_.schedule);
    if (verification.out_of_operations > 0) {
      outcome_.counts.retried_proofs = 1;
      verification =
          verify_bounds(bounds, {.operation_limit = must_be_proved ? last_operation_limit : last_limit_if_not_affine});
    }
    if (!verification.counterexamples.empty() || (must_be_proved && !verification.proved())) {
      throw Fault(fmt::format("verify_bounds: {}", fmt::streamed(verification)));
    }
    outcome_.counts.proved_reads = verification.proved_reads;
    outcome_.counts.undecided_programs = verification.proved() ? 0 : 1;
    outcome_.counts.not_affine_claims = std::ssize(verification.undecided);
  }

  // `checked` has run once.
  void check_explanation(const Kernel& checked) const {
    if (reference_.may_fail) return;
    const std::vector<StageProfile> profile = checked.profile();
    const Explanation explanation = explain(program_.schedule, {.sizes = program_.given.sizes});
    for (const StageExplanation& stage : explanation.stages) {
      if (stage.sampled || stage.depends_on_data) continue;
      const std::string& name = stage.tensor.name();
      const auto says_it_slides = [](const std::string& reason) {
        return reason.find("slides along") != std::string::npos;
      };
      if (stage.computed < stage.read && std::ranges::none_of(stage.reasons, says_it_slides)) {
        throw Fault(fmt::format("{} reuses elements, but explain does not say that it slides", name));
      }
      // A profile counts nothing for an extern stage, and tells stages apart by their names alone.
      const bool is_extern = stage.tensor->formula.is<detail::Formula::Extern>();
      if (is_extern || std::ranges::count(profile, name, &StageProfile::name) != 1) continue;
      const int64_t evaluations = std::ranges::find(profile, name, &StageProfile::name)->evaluations;
      if (evaluations != stage.computed) {
        throw Fault(fmt::format("{} is evaluated {} times, but explain counts {}", name, evaluations, stage.computed));
      }
    }
  }

  // `sliding` has run once.
  void check_windows(const Kernel& sliding, const BuildOptions& options) {
    const std::optional<Schedule> schedule = without_windows(program_.schedule);
    if (!schedule || reference_.may_fail) return;
    Kernel recomputing;
    try {
      recomputing = build(*schedule, arguments_, options);
      recomputing.run(test::arrays_for(arguments_, program_.given));
    } catch (const Error& error) {
      if (test::is_internal(error)) throw;
      return;  // It may exceed a capacity, for one.
    }
    outcome_.counts.sliding_programs = 1;
    const std::vector<StageProfile> with = sliding.profile(), without = recomputing.profile();
    for (size_t k = 0; k < with.size(); ++k) {
      if (with[k].evaluations <= without.at(k).evaluations) continue;
      throw Fault(fmt::format("{} is evaluated {} times, but only {} without sliding windows", with[k].name,
                              with[k].evaluations, without[k].evaluations));
    }
  }

  const RandomProgram& program_;
  std::vector<Tensor> arguments_;
  Reference reference_;
  Outcome& outcome_;
};

constexpr std::array all_counts{&Counts::directives,
                                &Counts::refused_directives,
                                &Counts::inexact_programs,
                                &Counts::sliding_programs,
                                &Counts::proved_reads,
                                &Counts::retried_proofs,
                                &Counts::not_affine_claims,
                                &Counts::undecided_programs,
                                &Counts::packing_programs,
                                &Counts::precomputing_programs,
                                &Counts::recurring_programs,
                                &Counts::programs_on_views,
                                &Counts::programs_in_place,
                                &Counts::threaded_programs,
                                &Counts::programs_with_barriers,
                                &Counts::shuffling_programs,
                                &Counts::atomic_programs,
                                &Counts::asynchronous_programs};
static_assert(sizeof(Counts) == all_counts.size() * sizeof(int64_t));

}  // namespace

Counts& Counts::operator+=(const Counts& other) {
  for (const auto count : all_counts) this->*count += other.*count;
  return *this;
}

Outcome judge(const RandomProgram& program) {
  Outcome outcome{.counts = {.directives = program.calls, .refused_directives = program.refused_calls}};
  try {
    if (program.fault) throw Fault(*program.fault);
    Judge(program, outcome).run();
  } catch (const std::exception& exception) {
    outcome.kind = Kind::wrong;
    outcome.detail = exception.what();
  }
  return outcome;
}

std::string to_text(const Outcome& outcome) {
  std::ostringstream text;
  text << static_cast<int>(outcome.kind) << ' ' << std::quoted(outcome.detail) << ' '
       << std::quoted(outcome.refused_at);
  for (const auto count : all_counts) text << ' ' << outcome.counts.*count;
  return text.str();
}

Outcome outcome_from(const std::string& text) {
  Outcome outcome;
  std::istringstream in(text);
  int kind = 0;
  in >> kind >> std::quoted(outcome.detail) >> std::quoted(outcome.refused_at);
  outcome.kind = static_cast<Kind>(kind);
  for (const auto count : all_counts) in >> outcome.counts.*count;
  return outcome;
}

}  // namespace taut::fuzz
