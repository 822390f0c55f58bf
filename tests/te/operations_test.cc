// Walks all the operations, so that a new one fails here by name until it is folded, bounded and printed.
#include <set>

#include "runtime/exhaustive.h"
#include "te/arith/facts.h"
#include "tests/support/interpreter.h"
#include "tests/support/testing.h"

namespace taut::test {
namespace {

using detail::ConstantInterval;
using detail::Node;
using detail::Op;
using detail::op_traits;
using detail::OpClass;

// An operation with types for its operands and its result.
struct Signature {
  Op op;
  std::vector<DType> operands;
  DType result;

  // The node before any folding.
  Node node(std::vector<Expr> values) const { return {.op = op, .type = result, .operands = std::move(values)}; }

  std::vector<Expr> variables() const {
    std::vector<Expr> all;
    for (const DType type : operands) all.push_back(detail::new_variable("v" + std::to_string(all.size()), type));
    return all;
  }

  // By the reference evaluator.
  Scalar value(const std::vector<Scalar>& values) const {
    std::vector<const Scalar*> places;
    for (const Scalar& one : values) places.push_back(&one);
    Scalar outcome;
    Inexactness seen;
    EXPECT_NO_THROW(outcome = operate(node(variables()), places, seen)) << "the reference evaluator lacks it";
    return outcome;
  }
};

// Calls `test` for each operation that has operands and no effect, on numbers of this integer type where it takes such.
void for_each_operation(DType number, const std::function<void(const Signature&)>& test) {
  for (const Op op : detail::enumerators<Op>(op_traits)) {
    SCOPED_TRACE(testing::Message() << "the Op " << detail::op_name(op) << ", on " << number);
    const auto all = [&](DType type) { return std::vector<DType>(op_traits(op).arity, type); };
    switch (op_traits(op).kind) {
      case OpClass::leaf:
      case OpClass::effect: break;
      case OpClass::polynomial:
      case OpClass::bitwise:
      case OpClass::arithmetic: test({op, all(number), number}); break;
      case OpClass::conversion: test({op, all(number), DType::i16}); break;
      case OpClass::reinterpretation: test({op, all(DType::i32), DType::f32}); break;
      case OpClass::comparison: test({op, all(number), DType::boolean}); break;
      case OpClass::float_function: test({op, all(DType::f32), DType::f32}); break;
      case OpClass::logic:
        test(op == Op::select ? Signature{op, {DType::boolean, number, number}, number}
                              : Signature{op, all(DType::boolean), DType::boolean});
        break;
    }
  }
}

// All the ways to give each operand one of these numbers, wrapped to its type.
std::vector<std::vector<Scalar>> combinations(const Signature& signature, const std::vector<int64_t>& numbers) {
  std::vector<std::vector<Scalar>> all{{}};
  for (const DType type : signature.operands) {
    std::vector<std::vector<Scalar>> longer;
    for (const std::vector<Scalar>& start : all) {
      for (const int64_t x : numbers) longer.emplace_back(start).push_back(convert({.integer = x}, DType::i64, type));
    }
    all = std::move(longer);
  }
  return all;
}

const std::vector<int64_t> awkward_numbers{0, 1, -1, 2, -7, 127, -128, INT64_MAX, INT64_MIN};

TEST(EveryOperation, FoldsIntegerConstantsAsTheReferenceDoes) {
  for (const DType type : {DType::i8, DType::u8, DType::i64, DType::u64}) {
    for_each_operation(type, [](const Signature& signature) {
      if (is_float(signature.result)) return;
      for (const std::vector<Scalar>& values : combinations(signature, awkward_numbers)) {
        std::vector<Expr> constants;
        for (const Scalar& x : values) {
          constants.push_back(detail::integer(x.integer, signature.operands[constants.size()]));
        }
        const Expr folded = detail::make(signature.node(constants));
        ASSERT_TRUE(folded->op == Op::constant) << "fold_constants.cc does not fold " << folded;
        ASSERT_EQ(folded->payload, signature.value(values).integer);
      }
    });
  }
}

TEST(EveryOperation, KeepsItsValueWhenOneOperandIsAConstant) {
  for_each_operation(DType::i64, [](const Signature& signature) {
    if (is_float(signature.result)) return;
    const std::vector<Expr> variables = signature.variables();
    for (const std::vector<Scalar>& values : combinations(signature, {0, 1, -1, 2, -7})) {
      Environment environment;
      for (size_t k = 0; k < values.size(); ++k) environment.variables[variables[k]] = values[k];
      for (size_t k = 0; k < values.size(); ++k) {
        std::vector<Expr> operands = variables;
        operands[k] = detail::integer(values[k].integer, signature.operands[k]);
        const Expr simple = detail::Facts().simplify(detail::make(signature.node(operands)));
        ASSERT_EQ(value_of(simple, environment).integer, signature.value(values).integer) << simple;
      }
    }
  });
}

TEST(EveryOperation, HasBoundsThatHoldItsValuesAndAreNarrowerThanItsType) {
  for (const DType type : {DType::i32, DType::i64}) {
    for_each_operation(type, [](const Signature& signature) {
      if (is_float(signature.result)) return;
      const std::vector<Expr> variables = signature.variables();
      detail::Facts facts;
      for (const Expr& variable : variables) facts.bound(variable, {-3, 4});
      const ConstantInterval bounds = facts.constant_bounds(detail::make(signature.node(variables)));
      for (const std::vector<Scalar>& values : combinations(signature, {-3, -2, -1, 0, 1, 2, 3, 4})) {
        const int64_t value = signature.value(values).integer;
        ASSERT_TRUE((ConstantInterval{value, value}.within(bounds))) << "its bounds leave out " << value;
      }
      EXPECT_TRUE(bounds.within({-10'000, 10'000})) << "constant_bounds.cc does not bound it";
    });
  }
}

TEST(EveryOperation, HasTheWidestBoundsWhereNothingIsKnown) {
  for_each_operation(DType::i8, [](const Signature& signature) {
    if (is_float(signature.result)) return;
    const ConstantInterval bounds =
        detail::Facts().constant_bounds(detail::make(signature.node(signature.variables())));
    for (const std::vector<Scalar>& values : combinations(signature, awkward_numbers)) {
      const int64_t value = signature.value(values).integer;
      ASSERT_TRUE((ConstantInterval{value, value}.within(bounds))) << "its bounds leave out " << value;
    }
  });
}

TEST(EveryOperation, IsAsLazyAsInTheReference) {
  for_each_operation(DType::i32, [](const Signature& signature) {
    const Node failed{.op = Op::check, .type = DType::boolean};
    for (const std::vector<Scalar>& values : combinations(signature, {0, 1})) {
      for (size_t k = 0; k < values.size(); ++k) {
        std::vector<Scalar> one_fails = values;
        one_fails[k].fault = &failed;
        const std::optional<bool> holds = detail::needed_if(signature.op, k);
        const bool is_needed = !holds || *holds == (values[0].integer != 0);
        ASSERT_EQ(signature.value(one_fails).fault != nullptr, is_needed) << "needed_if is wrong for operand " << k;
      }
    }
  });
}

TEST(EveryOperation, PrintsAllItsOperandsAndUnlikeAnyOther) {
  std::set<std::string> texts;
  for_each_operation(DType::i32, [&](const Signature& signature) {
    const std::vector<Expr> variables = signature.variables();
    const std::string text = printed(detail::make(signature.node(variables)));
    for (const Expr& variable : variables) EXPECT_THAT(text, HasSubstr(printed(variable)));
    EXPECT_TRUE(texts.insert(text).second) << text;
  });
}

}  // namespace
}  // namespace taut::test
