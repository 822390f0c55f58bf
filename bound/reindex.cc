// In the examples, `+ {0, 1}` stands for two reads that differ by that constant. Every change keeps the element that
// each read finds. None has to be an improvement, since layout_search.cc measures what comes out.
#include "bound/reindex.h"

#include <set>

#include "te/arith/interval.h"

namespace taut::detail {
namespace {

using Coordinate = Layout::Coordinate;
using Values = std::vector<Expr>;

constexpr int64_t longest_period = 64;

int64_t nearest_quotient(int64_t a, int64_t b) { return floor_div(a + ((b - 1) / 2), b); }

// A Sum does not look into arithmetic on data, which may wrap. This does, and the result is equal modulo 2^64.
Sum opened_sum(const Expr& e) {
  const auto is_atom = [](const Expr& node) {
    return !node->has_data || node->type != DType::i64 || !is_polynomial(node->op);
  };
  return Sum::of(bottom_up([](const Expr& node) { return make(node->op, node->operands); }, is_atom)(e));
}

// The remainders by positive constants in an expression, outermost first.
std::vector<Expr> remainders_in(const Expr& e) {
  std::vector<Expr> found = find_all({e}, Op::mod);
  std::erase_if(found, [](const Expr& r) { return r->type != DType::i64 || r->operands[1].as_int().value_or(0) <= 0; });
  std::ranges::reverse(found);
  return found;
}

// A guard that holds where (x - first) % period < length.
struct Pattern {
  Expr x;
  int64_t period, first, length;
};

// x % 3 != 1 holds for the 2 remainders from 2 on. Null for a guard that uses more than one remainder, or has more
// than one gap in each period.
std::optional<Pattern> pattern_of(const Expr& guard) {
  const std::vector<Expr> remainders = guard->has_effect ? std::vector<Expr>() : remainders_in(guard);
  if (remainders.empty() || remainders[0]->operands[1]->payload > longest_period) return std::nullopt;
  Pattern pattern{remainders[0]->operands[0], remainders[0]->operands[1]->payload, 0, 0};
  const auto at = [&](int64_t r) { return replacement({{remainders[0], integer(r % pattern.period)}})(guard); };
  int starts = 0;
  for (int64_t r = 1; r <= pattern.period; ++r) {
    if (at(r)->op != Op::constant) return std::nullopt;
    if (is_false(at(r))) continue;
    ++pattern.length;
    if (is_true(at(r - 1))) continue;
    ++starts;
    pattern.first = r % pattern.period;
  }
  return starts == 1 ? std::optional(pattern) : std::nullopt;
}

class Reindexer {
 public:
  Reindexer(const Layout& layout, Accesses accesses, size_t outer) : layout_(layout), accesses_(accesses) {
    for (const Access* access : accesses) {
      for (const Expr& loop : access->context.variables_from(outer)) {
        if (!contains(inner_, loop)) inner_.push_back(loop);
      }
    }
  }

  std::vector<Layout> all() && {
    for (const Coordinate& coordinate : layout_.coordinates) {
      std::set<int64_t> strides;
      for (const Term& term : opened_sum(coordinate.values[0]).terms) {
        if (term.atom->op != Op::variable && varies(term.atom)) look_inside(coordinate, term);
        if (varies(term.atom) && std::abs(term.coefficient) > 1) strides.insert(std::abs(term.coefficient));
      }
      for (const int64_t stride : strides) split(coordinate, stride);
      unwrap(coordinate);
      for (const Expr& guard : accesses_[0]->context.guards) skip_gaps(coordinate, guard);
      for (const Coordinate& other : layout_.coordinates) {
        if (&other != &coordinate) fuse(other, coordinate);
      }
    }
    return std::move(results_);
  }

 private:
  // Undoes a stride. Each constant goes to the nearest multiple, so that neighbours stay close on both sides.
  //
  //   c = 54 * (i % 2) + i / 2 + {0, 1}    becomes    54 * a + b, with a = i % 2 and b = i / 2 + {0, 1}
  void split(const Coordinate& c, int64_t stride) {
    Values coarse, fine;
    const int64_t base = Sum::of(c.values[0]).constant;
    for (const Expr& value : c.values) {
      const Sum sum = Sum::of(value);
      if (value->has_effect || !is_tame(sum)) return;
      Sum multiples{.constant = nearest_quotient(sum.constant - base, stride)};
      for (const auto& [atom, coefficient] : sum.terms) {
        if (coefficient % stride == 0) multiples.terms.push_back({atom, coefficient / stride});
      }
      coarse.push_back(multiples.expr());
      fine.push_back((sum - (multiples * stride)).expr());
    }
    Change change{*this, {&c}};
    const Expr a = change.add(coarse);
    change.finish({(a * stride) + change.add(fine)});
  }

  // Undoes a gather, or any other function that all the reads apply: its arguments become coordinates.
  //
  //   c = 9 * X(i) + j + {0, 1}    becomes    9 * X(a) + b, with a = i and b = j + {0, 1}
  void look_inside(const Coordinate& c, const Term& term) {
    Values atoms, rest;
    for (const Expr& value : c.values) {
      const Sum sum = opened_sum(value);
      const auto match = std::ranges::find_if(sum.terms, [&](const Term& other) {
        return other.coefficient == term.coefficient && is_same_function(other.atom, term.atom) && varies(other.atom);
      });
      if (match == sum.terms.end()) return;
      const Sum others = sum.without(match->atom);
      if (!is_tame(others) || others.expr()->has_effect) return;
      atoms.push_back(match->atom);
      rest.push_back(others.expr());
    }
    Change change{*this, {&c}};
    const Expr applied = change.function_of_arguments(atoms);
    if (applied.defined()) change.finish({(applied * term.coefficient) + change.add(rest)});
  }

  // Undoes a reshape or a split: two digits become one number, in whichever order and direction they count.
  //
  //   b = x % 23 / 2 and a = x / 23    become    c % 12 and c / 12, with c = 12 * a + b
  void fuse(const Coordinate& high, const Coordinate& low) {
    const auto shares_loop = [&](const Expr& loop) { return uses(high.values[0], loop) && uses(low.values[0], loop); };
    const auto ties_them = [&](const Expr& guard) {
      return !guard->has_effect && share_variable(guard, high.values[0]) && share_variable(guard, low.values[0]);
    };
    const bool are_digits = !remainders_in(low.values[0]).empty() && std::ranges::any_of(inner_, shares_loop);
    const bool are_split_with_a_tail = is_loop(high.values[0]) && is_loop(low.values[0]) &&
                                       std::ranges::any_of(accesses_[0]->context.guards, ties_them);
    if (!are_digits && !are_split_with_a_tail) return;
    const std::optional<Digit> digit = digit_of(low.values);
    if (!digit || !digit_of(high.values)) return;
    for (const int64_t direction : {1, -1}) {
      Values numbers;
      for (size_t k = 0; k < accesses_.size(); ++k) {
        numbers.push_back(simplified(k, (high.values[k] * (direction * digit->radix)) + low.values[k] - digit->least));
      }
      Change change{*this, {&high, &low}};
      const Expr c = change.add(numbers);
      change.finish({c / digit->radix * direction, (c % digit->radix) + digit->least});
    }
  }

  // Undoes a roll. Counting the turns as a digit above the coordinate makes it rise smoothly where it wrapped.
  //
  //   c = x % 96 + {0, 1}    becomes    u % 97, with u = 97 * (x / 96) + c = x + x / 96 + {0, 1}
  void unwrap(const Coordinate& c) {
    const std::vector<Expr> remainders = remainders_in(c.values[0]);
    const auto wraps = std::ranges::find_if(remainders, [&](const Expr& r) { return uses_any(r, inner_); });
    const std::optional<Digit> digit = wraps == remainders.end() ? std::nullopt : digit_of(c.values);
    if (!digit) return;
    const int64_t period = (*wraps)->operands[1]->payload;
    const int64_t base = Sum::of((*wraps)->operands[0]).constant;
    Values turns;
    for (const Expr& value : c.values) {
      const std::vector<Expr> own = remainders_in(value);
      const auto match = std::ranges::find(own, period, [](const Expr& r) { return r->operands[1]->payload; });
      if (match == own.end()) return;
      // (x + 95) % 96 is a step behind x % 96, and not a turn ahead.
      const Expr& x = (*match)->operands[0];
      turns.push_back((x / period) - nearest_quotient(Sum::of(x).constant - base, period));
    }
    for (const int64_t direction : {1, -1}) {
      Values numbers;
      for (size_t k = 0; k < accesses_.size(); ++k) {
        numbers.push_back(simplified(k, (turns[k] * (direction * digit->radix)) + c.values[k] - digit->least));
      }
      Change change{*this, {&c}};
      change.finish({(change.add(numbers) % digit->radix) + digit->least});
    }
  }

  // Counts only the values that a periodic guard lets through, if all the reads have it.
  //
  //   c = i where i % 4 < 2    becomes    n + 2 * (n / 2), with n = i - 2 * (i / 4)
  void skip_gaps(const Coordinate& c, const Expr& guard) {
    const std::optional<Pattern> pattern = uses_any(guard, inner_) ? pattern_of(guard) : std::nullopt;
    if (!pattern) return;
    const auto [x, period, first, length] = *pattern;
    for (const int64_t direction : {1, -1}) {
      // Where (direction * c - start) % period < length.
      const Sum start = (Sum::of(c.values[0]) * direction) - Sum::of(x) + first;
      if (varies(start.expr())) continue;
      Values counts;
      for (size_t k = 0; k < accesses_.size(); ++k) {
        const Sum steps = (Sum::of(c.values[k]) * direction) - start;
        if (!is_guarded_by({steps.expr(), period, 0, length}, *accesses_[k])) return;
        counts.push_back(simplified(k, steps.expr() - (steps.expr() / period * (period - length))));
      }
      Change change{*this, {&c}};
      const Expr n = change.add(counts);
      change.finish({(start.expr() + n + (n / length * (period - length))) * direction});
    }
  }

  static bool is_guarded_by(const Pattern& wanted, const Access& access) {
    return std::ranges::any_of(access.context.guards, [&](const Expr& guard) {
      const std::optional<Pattern> own = pattern_of(guard);
      if (!own || own->period != wanted.period || own->length != wanted.length) return false;
      const Sum apart = Sum::of(own->x - own->first) - Sum::of(wanted.x - wanted.first);
      return apart.common_factor() % wanted.period == 0 && apart.constant % wanted.period == 0;
    });
  }

  // Values in least .. least + radix - 1.
  struct Digit {
    int64_t least, radix;
  };

  std::optional<Digit> digit_of(const Values& values) const {
    ConstantInterval range{unbounded, -unbounded};
    for (size_t k = 0; k < values.size(); ++k) {
      if (values[k]->has_effect) return std::nullopt;
      const ConstantInterval own = accesses_[k]->facts.constant_bounds(values[k]);
      range = {std::min(range.min, own.min), std::max(range.max, own.max)};
    }
    if (range.min > range.max || !range.within({-largest_constant_tile, largest_constant_tile})) return std::nullopt;
    return Digit{static_cast<int64_t>(range.min), static_cast<int64_t>(range.max - range.min + 1)};
  }

  // Whether it is an inner loop, plus a constant.
  bool is_loop(const Expr& e) const { return contains(inner_, Sum{Sum::of(e).terms}.expr()); }
  bool varies(const Expr& e) const { return e->has_effect || uses_any(e, inner_); }
  Expr simplified(size_t access, const Expr& e) const { return accesses_[access]->facts.simplify_around_effects(e); }

  static bool is_same_function(const Expr& a, const Expr& b) {
    return a->op == b->op && a->type == b->type && a->payload == b->payload && a->symbol == b->symbol;
  }

  // Replaces some coordinates by new ones, which take their place in the order.
  class Change {
   public:
    Change(Reindexer& owner, std::vector<const Coordinate*> replaced) : owner_(owner), replaced_(std::move(replaced)) {
      for (const Coordinate& c : owner.layout_.coordinates) {
        if (&c == replaced_.back()) next_ = coordinates_.size();
        if (std::ranges::count(replaced_, &c) == 0) coordinates_.push_back(c);
      }
    }

    // What stands for these values in the indices. They need no coordinate if they are fixed, or follow another.
    Expr add(const Values& values) {
      if (const Expr fixed = fixed_difference(values, Values(values.size(), integer(0))); fixed.defined()) return fixed;
      for (const Coordinate& other : coordinates_) {
        if (const Expr offset = fixed_difference(values, other.values); offset.defined()) {
          return other.variable + offset;
        }
      }
      const auto place = std::next(coordinates_.begin(), static_cast<ptrdiff_t>(next_++));
      return coordinates_.insert(place, {new_variable("slot"), values})->variable;
    }

    // The function that all the nodes apply, of coordinates for its i64 arguments. Null if they apply different ones.
    Expr function_of_arguments(const Values& nodes) {
      const Expr& node = nodes[0];
      const auto is_alike = [&](const Expr& other) { return is_same_function(other, node); };
      if (node->has_call || node->op == Op::check || !std::ranges::all_of(nodes, is_alike)) return {};
      std::vector<Expr> operands;
      if (node->op == Op::read) operands.push_back(boolean(true));
      while (operands.size() < node->operands.size()) {
        Values arguments;
        for (const Expr& other : nodes) arguments.push_back(other->operands[operands.size()]);
        operands.push_back(arguments[0]->type == DType::i64 ? add(arguments) : function_of_arguments(arguments));
        if (!operands.back().defined()) return {};
      }
      return with_operands(node, std::move(operands));
    }

    // `meanings` has the value of each replaced coordinate.
    void finish(const std::vector<Expr>& meanings) {
      ExprMap values;
      for (size_t k = 0; k < meanings.size(); ++k) values.emplace(replaced_[k]->variable, meanings[k]);
      owner_.results_.push_back({std::move(coordinates_), substitution(std::move(values))(owner_.layout_.indices)});
    }

   private:
    // a - b, if that is the same for all the accesses, throughout an iteration of the outer loops.
    Expr fixed_difference(const Values& a, const Values& b) const {
      const auto difference = [&](size_t k) { return (Sum::of(a[k]) - Sum::of(b[k])).expr(); };
      Expr first = difference(0);
      if (owner_.varies(first)) return {};
      for (size_t k = 1; k < a.size(); ++k) {
        if (!difference(k).same_as(first)) return {};
      }
      return first;
    }

    Reindexer& owner_;
    std::vector<const Coordinate*> replaced_;
    std::vector<Coordinate> coordinates_;
    size_t next_ = 0;  // Where the next new coordinate goes.
  };

  const Layout& layout_;
  Accesses accesses_;
  std::vector<Expr> inner_;  // The inner loops of all the accesses.
  std::vector<Layout> results_;
};

}  // namespace

std::vector<Layout> reindexings(const Layout& layout, Accesses accesses, size_t outer) {
  return Reindexer(layout, accesses, outer).all();
}

}  // namespace taut::detail
