// All that must hold of a random program.
#pragma once

#include <cstdint>
#include <string>

#include "tests/fuzz/program.h"
#include "tests/support/differential.h"

namespace taut::fuzz {

// How much was put to the test. A check that never applies cannot fail, so a run also judges these.
struct Counts {
  int64_t directives = 0, refused_directives = 0;
  int64_t packing_programs = 0, precomputing_programs = 0;
  int64_t recurring_programs = 0, programs_on_views = 0, programs_in_place = 0;
  // Built in the default mode, with values that depend on a fused multiply-add or on an approximated function.
  int64_t inexact_programs = 0;
  int64_t sliding_programs = 0;  // Whose evaluations were compared with those of the schedule without windows.
  int64_t proved_reads = 0;
  int64_t retried_proofs = 0;      // Programs for which isl needed a larger limit.
  int64_t not_affine_claims = 0;   // Left undecided by verify_bounds.
  int64_t undecided_programs = 0;  // Those that have such a claim.
  // For a GPU. The first have a block of several threads.
  int64_t threaded_programs = 0, programs_with_barriers = 0, shuffling_programs = 0, atomic_programs = 0;
  int64_t asynchronous_programs = 0;

  Counts& operator+=(const Counts& other);
};

struct Outcome {
  test::Verdict::Kind kind = test::Verdict::Kind::agrees;
  std::string detail = {};      // What is wrong, or the cause of the refusal.
  std::string refused_at = {};  // The place that the refusal blames.
  Counts counts = {};
};

// The schedule's trace, saved and replayed, gives the same program.
//
// Refused is right only if the graph builds without the directives, or has an element that fails. Otherwise:
//
// - A checked kernel with strict floats, and a plain one in the default mode, give the right values.
// - So does the plain one on strided views, and with an output in place of an input unless that is refused.
// - verify_bounds finds no counterexample, and leaves undecided only what is not affine.
// - explain counts what the checked kernel computes, and says so of each window that reuses an element.
// - No stage computes more elements than it would without the sliding windows.
//
// A program for a GPU must give the right values on the simulated device, which finds no fault.
Outcome judge(const RandomProgram& program);

// For the way from a child process.
std::string to_text(const Outcome& outcome);
Outcome outcome_from(const std::string& text);

}  // namespace taut::fuzz
