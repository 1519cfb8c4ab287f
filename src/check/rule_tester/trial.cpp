#include "check/rule_tester/trial.h"

#include <algorithm>
#include <cmath>

#include "check/rule_tester/execution.h"
#include "check/rule_tester/mutation.h"
#include "engine/rewriter.h"
#include "support/error.h"
#include "support/text.h"

namespace regraft::tester {
namespace {

using Kind = Trial::Kind;

constexpr int kNoisyRuns = 24;

/// A difference is put down to rounding if it is within this many times the spread of the noisy runs.
constexpr double kSpreads = 4;

std::string spelled(const Tensor& tensor, int64_t index) {
  const DType dtype = tensor.dtype();
  if (dtype == DType::kBool) return tensor.integer(index) != 0 ? "true" : "false";
  if (dtype == DType::kU64) return std::to_string(tensor.code(index));
  if (!is_float(dtype)) return std::to_string(tensor.integer(index));
  const double number = tensor.number(index);
  if (std::isnan(number)) return "nan";
  if (number == 0) return std::signbit(number) ? "-0.0" : "0.0";
  return dtype == DType::kF64 ? fmt::format("{}", number) : fmt::format("{}", static_cast<float>(number));
}

double distance(double a, double b) {
  if (a == b || (std::isnan(a) && std::isnan(b))) return 0;
  return std::isfinite(a) && std::isfinite(b) ? std::abs(a - b) : INFINITY;
}

/// Compares a graph with its rewritten form.
class Comparer {
 public:
  Comparer(const Graph& before, const Graph& after, const Assumptions& assumes)
      : assumes_(assumes), before_(before, assumes.any_rounding), after_(after, assumes.any_rounding) {}

  Trial compare(const std::vector<Tensor>& inputs) {
    const Run wanted = before_.run(inputs);
    if (wanted.failure) return {Kind::kInconclusive, "the matched graph does not run: " + *wanted.failure};
    if (wanted.is_inconclusive || (assumes_.finite && wanted.has_non_finite)) return {Kind::kInconclusive};
    const Run got = after_.run(inputs);
    const auto empties = std::ranges::count(wanted.outputs, 0, &Tensor::size);
    if (got.failure) {
      // With nothing to compute, runtimes differ in what they check. None finds a -1 beside a size of 0.
      const bool counts = !got.is_inconclusive && !assumes_.may_fail && (empties == 0 || got.failed_to_reshape);
      return {counts ? Kind::kDiffers : Kind::kInconclusive, "the replacement does not run: " + *got.failure};
    }
    if (got.is_inconclusive || (assumes_.any_rounding && (wanted.has_overflow || got.has_overflow))) {
      return {Kind::kInconclusive};
    }
    if (wanted.outputs.size() != got.outputs.size()) return {Kind::kDiffers, "a sequence changes its length"};
    std::vector<Difference> differences;
    for (size_t i = 0; i < wanted.outputs.size(); ++i) {
      const Tensor& a = wanted.outputs[i];
      const Tensor& b = got.outputs[i];
      if (a.type() != b.type())
        return differs(wanted, i, fmt::format("was {} and is {}", to_string(a.type()), to_string(b.type())));
      if (identical(a, b)) continue;
      if (!holds_numbers(a.dtype())) return differs(wanted, i, "has other elements");
      for (int64_t k = 0; k < a.size(); ++k) {
        if (!agree(a, b, k, wanted.has_negative_zero || got.has_negative_zero)) differences.push_back({i, k});
      }
    }
    if (!differences.empty() && is_uncertain()) drop_roundings(differences, inputs, wanted, got);
    if (!differences.empty() && assumes_.any_rounding && wanted.has_non_finite && hides_overflow(inputs)) {
      return {Kind::kInconclusive};
    }
    if (differences.empty()) {
      return empties == std::ssize(wanted.outputs) ? Trial{Kind::kInconclusive, "it fired on empty tensors alone"}
                                                   : Trial{Kind::kAgrees};
    }
    const auto [output, index] = differences[0];
    const Tensor& a = wanted.outputs[output];
    return differs(wanted, output,
                   fmt::format("was {} and is {}{}", spelled(a, index), spelled(got.outputs[output], index),
                               a.size() > 1 ? fmt::format(" at element {}", index) : ""));
  }

 private:
  struct Difference {
    size_t output;
    int64_t index;
  };

  bool is_uncertain() const { return before_.is_uncertain() || after_.is_uncertain(); }

  /// A run cannot tell an overflow from an infinity that another element of the operand had already.
  bool hides_overflow(std::vector<Tensor> inputs) {
    for (Tensor& input : inputs) {
      input = editable(input);
      for (int64_t i = 0; i < input.size(); ++i) {
        if (!std::isfinite(input.number(i))) input.set_number(i, 1);
      }
    }
    return before_.run(inputs).has_overflow || after_.run(inputs).has_overflow;
  }

  static Trial differs(const Run& run, size_t output, std::string_view how) {
    const std::string_view name = run.sources[output]->name;
    return {Kind::kDiffers, fmt::format("the output '{}' {}", printable(name), how)};
  }

  bool agree(const Tensor& wanted, const Tensor& got, int64_t index, bool has_negative_zero) const {
    if (wanted.code(index) == got.code(index)) return true;
    if (!is_float(wanted.dtype())) return false;
    const double a = wanted.number(index);
    const double b = got.number(index);
    const bool any_sign =
        assumes_.any_zero_sign || assumes_.any_rounding || before_.leaves_zero_sign() || after_.leaves_zero_sign();
    if (a == 0 && b == 0) return any_sign;
    if (!std::isfinite(a) && !std::isfinite(b)) {
      // The sign of a zero is that of its reciprocal, and the order of a sum decides whether infinities meet.
      return assumes_.any_rounding || (std::isnan(a) && std::isnan(b)) || (any_sign && has_negative_zero && a == -b);
    }
    if (!is_uncertain() || !std::isfinite(a)) return false;
    return distance(a, b) <= before_.precision(wanted.dtype()) * std::max(std::abs(a), 1.0);
  }

  /// Cancellation and steps make much of a small error, so the allowance is measured and not fixed.
  void drop_roundings(std::vector<Difference>& differences, const std::vector<Tensor>& inputs, const Run& wanted,
                      const Run& got) {
    Dice noise(1);
    for (int round = 0; round < 2 * kNoisyRuns && !differences.empty(); ++round) {
      const Run& exact = round % 2 == 0 ? wanted : got;
      const Run noisy = (round % 2 == 0 ? before_ : after_).run(inputs, &noise);
      std::erase_if(differences, [&](const Difference& each) {
        const Tensor& tensor = exact.outputs[each.output];
        if (noisy.outputs.size() != exact.outputs.size() || noisy.outputs[each.output].size() != tensor.size())
          return true;
        const double spread = distance(tensor.number(each.index), noisy.outputs[each.output].number(each.index));
        const double gap =
            distance(wanted.outputs[each.output].number(each.index), got.outputs[each.output].number(each.index));
        return spread > 0 && gap <= kSpreads * spread;
      });
    }
  }

  Assumptions assumes_;
  Execution before_;
  Execution after_;
};

}  // namespace

Trial try_case(Case& sample, const Subject& subject, Dice& dice, int draws) {
  const std::shared_ptr<Model> rewritten = sample.copy().model;
  const Stage stage{{subject.rule}};
  try {
    if (rewrite(*rewritten, {&stage, 1}, {.once = true}).journal.empty()) return {};
  } catch (const Error& error) {
    return {Kind::kDiffers, fmt::format("the rule stops with an error:\n{}", error.what())};
  }
  Comparer comparer(sample.graph(), rewritten->graph(), subject.assumes);
  Trial verdict{Kind::kInconclusive};
  for (int draw = 0; draw <= draws && verdict.kind != Kind::kDiffers; ++draw) {
    std::vector<Tensor> inputs = draw == 0 ? sample.inputs : draw_inputs(sample, dice, subject);
    Trial found = comparer.compare(inputs);
    if (found.kind == Kind::kDiffers) sample.inputs = std::move(inputs);
    if (found.kind > verdict.kind || (verdict.kind == Kind::kInconclusive && verdict.reason.empty()))
      verdict = std::move(found);
    if (sample.inputs.empty()) break;
  }
  verdict.rewritten = rewritten;
  return verdict;
}

}  // namespace regraft::tester
