#pragma once

#include <span>
#include <string>

#include "engine/builder.h"

namespace regraft {

/// Runs the expressions of rules. A mistake in a rule is thrown as an `Error` with a caret.
class Evaluator {
 public:
  using Frame = std::span<Term>;

  explicit Evaluator(Builder& builder) : builder_(builder) {}

  Term evaluate(const Expression& expression, Frame frame);

  std::vector<Term> results_of(const Rule& rule, Frame frame);

  /// Whether `term` is known to equal the expression.
  bool equals(const Term& term, const Expression& expression, Frame frame);

  /// Runs `let`s and conditions in order. Returns the first that does not hold, or null.
  const Clause* run(std::span<const Clause> clauses, Frame frame);

  /// Why `clause`, which `run` has just returned, does not hold.
  std::string explain(const Clause& clause, Frame frame);

  /// Starts the count that bounds the work of one attempt.
  void reset_steps() { steps_ = 0; }

 private:
  Term compute(const Expression& expression, Frame frame);
  Term call_function(const Expression& call, Frame frame);
  Term call_definition(const Expression& call, Frame frame);
  Term connect(const Expression& expression, Frame frame, Answer deciding);
  Term comprehend(const Expression& expression, Frame frame);
  Term build(const Expression& call, Frame frame, std::optional<size_t> result_count);
  Term build_like(const Expression& expression, Frame frame);
  bool append(const Expression& item, Frame frame, Term::List& items);
  bool add_attribute(const Op& op, const Expression& part, Frame frame, Term::Attributes& attributes);
  bool holds(const Clause& clause, Frame frame);

  Builder& builder_;
  int64_t steps_ = 0;
};

}  // namespace regraft
