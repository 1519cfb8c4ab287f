#include "check/rule_tester/rule_tester.h"

#include <algorithm>
#include <map>

#include "check/rule_tester/generator.h"
#include "check/rule_tester/mutation.h"
#include "check/rule_tester/shrinking.h"
#include "check/rule_tester/trial.h"
#include "engine/search.h"
#include "ir/names.h"
#include "ir/text_writer.h"
#include "lang/examples.h"
#include "support/error.h"
#include "support/text.h"

namespace regraft {
namespace {

using namespace tester;
using Kind = Trial::Kind;
using Outcome = RuleTest::Outcome;

constexpr std::string_view kOpaqueTag = "opaque";
constexpr int kDraws = 4;
constexpr int64_t kAttemptsForEachCase = 12;
constexpr int64_t kAttemptsToFire = 30'000;
constexpr int64_t kMostInconclusive = 500;
constexpr int64_t kAttemptsForSmaller = 1500;
constexpr int64_t kSmallAtFirst = 60;
constexpr size_t kMostKept = 64;
constexpr int64_t kExplainedMisses = 200;

/// Why the rule does not fire at the first output.
std::string why_idle(const Case& sample, const Rule& rule) {
  Node* root = sample.graph().outputs().empty() ? nullptr : sample.graph().outputs()[0]->producer();
  if (root == nullptr) return "it has no node";
  sample.graph().sort();
  return explain(rule, *root).reason;
}

/// Draws new graphs, and mutates those on which the rule fired.
class Search {
 public:
  explicit Search(const Subject& subject) : subject_(subject), generator_(subject) {}

  /// Returns a counterexample, if it finds one.
  std::optional<Case> run(int64_t wanted) {
    for (Case& example : read_examples(subject_, dice_)) {
      const Trial verdict = try_case(example, subject_, dice_, kDraws);
      if (verdict.kind == Kind::kDiffers) return example;
      if (verdict.kind == Kind::kIdle) {
        reason_ = "it does not fire on its example: " + why_idle(example, *subject_.rule);
        cases_ = inconclusive_ = 0;
        return std::nullopt;
      }
      if (verdict.kind == Kind::kAgrees) {
        ++cases_;
      } else {
        note(example, verdict);
      }
      if (!example.is_large()) examples_.push_back(example);
    }
    // The count starts anew at the first firing.
    for (int64_t left = cases_ > 0 ? kAttemptsForEachCase * wanted : kAttemptsToFire; left > 0 && cases_ < wanted;
         --left) {
      std::optional<Case> sample = next();
      if (!sample) continue;
      const Trial verdict = try_case(*sample, subject_, dice_, kDraws);
      if (verdict.kind == Kind::kDiffers) return sample;
      if (verdict.kind == Kind::kAgrees) {
        if (cases_++ == 0) left = kAttemptsForEachCase * wanted;
        keep(*std::move(sample));
      } else if (cases_ == 0) {
        note(*sample, verdict);
        if (inconclusive_ > kMostInconclusive) break;
      }
    }
    return std::nullopt;
  }

  /// Edits cannot lower a rank that a permutation or a weight depends on, and a new graph can.
  Case smallest(Case counterexample) {
    counterexample = shrunk(std::move(counterexample), subject_);
    for (int64_t attempt = 0; attempt < kAttemptsForSmaller; ++attempt) {
      std::optional<Case> sample = generator_.generate(dice_, true);
      if (!sample || !sample->settle() || complexity(*sample) >= complexity(counterexample)) continue;
      if (try_case(*sample, subject_, dice_, kDraws).kind == Kind::kDiffers)
        counterexample = shrunk(*std::move(sample), subject_);
    }
    return counterexample;
  }

  int64_t cases() const { return cases_; }
  bool fired_in_vain() const { return cases_ == 0 && inconclusive_ > 0; }

  std::string why_untested() const {
    if (!reason_.empty()) return reason_;
    const auto& reasons = inconclusive_ > 0 ? failures_ : misses_;
    if (reasons.empty())
      return inconclusive_ > 0 ? "its tags rule out all inputs" : "no valid graph was found for its pattern";
    const std::string& commonest =
        std::ranges::max_element(reasons, {}, [](const auto& each) { return each.second; })->first;
    return inconclusive_ > 0 ? commonest : "it never fired; most often, " + commonest;
  }

 private:
  /// Nothing if it is invalid, or asks for a tensor that cannot be.
  std::optional<Case> next() try {
    // Where new graphs seldom fire, more is learnt from changing those that did.
    const bool is_rare = new_graphs_ > 8 * (kept_new_graphs_ + 4);
    std::optional<Case> sample;
    is_new_ = (kept_.empty() && examples_.empty()) || !dice_.percent(is_rare ? 65 : 30);
    if (is_new_) {
      sample = generator_.generate(dice_, ++new_graphs_ <= kSmallAtFirst);
      while (sample && dice_.percent(28)) loosen(*sample, dice_, subject_);
    } else {
      sample = dice_.among(!examples_.empty() && (kept_.empty() || dice_.percent(25)) ? examples_ : kept_).copy();
      do {
        mutate(*sample, dice_, subject_);
      } while (dice_.percent(45));
    }
    return sample && sample->settle() ? sample : std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }

  void keep(Case sample) {
    kept_new_graphs_ += is_new_ ? 1 : 0;
    if (kept_.size() < kMostKept) {
      kept_.push_back(std::move(sample));
    } else {
      kept_[dice_.below(kMostKept)] = std::move(sample);
    }
  }

  void note(const Case& sample, const Trial& verdict) {
    if (verdict.kind == Kind::kInconclusive) {
      ++inconclusive_;
      if (!verdict.reason.empty()) ++failures_[printable(verdict.reason)];
    } else if (++explained_ <= kExplainedMisses) {
      const std::string reason = why_idle(sample, *subject_.rule);
      ++misses_[reason.substr(0, reason.find("; "))];
    }
  }

  const Subject& subject_;
  Generator generator_;
  Dice dice_{1};
  std::vector<Case> examples_;
  std::vector<Case> kept_;
  bool is_new_ = true;
  int64_t new_graphs_ = 0;
  int64_t kept_new_graphs_ = 0;
  int64_t cases_ = 0;
  int64_t inconclusive_ = 0;
  int64_t explained_ = 0;
  std::map<std::string, int64_t> misses_;
  std::map<std::string, int64_t> failures_;
  std::string reason_;
};

/// The fewest tags with which the rule passes, if there are any.
std::vector<std::string_view> missing_tags(const Subject& subject, const Case& counterexample, int64_t cases) {
  for (const unsigned chosen : {1U, 2U, 4U, 3U, 6U}) {
    Subject excused = subject;
    std::vector<std::string_view> tags;
    for (unsigned i = 0; i < std::size(kAssumptionTags); ++i) {
      const auto& [tag, assumption] = kAssumptionTags[i];
      if ((chosen >> i & 1U) != 0 && !std::exchange(excused.assumes.*assumption, true)) tags.push_back(tag);
    }
    Dice dice(1);
    Case known = counterexample.copy();
    if (tags.empty() || try_case(known, excused, dice, kDraws).kind == Kind::kDiffers) continue;
    Search search(excused);
    if (!search.run(cases) && search.cases() > 0) return tags;
  }
  return {};
}

RuleTest refutation(Case counterexample, const Subject& subject) {
  Graph& graph = counterexample.graph();
  for (Value* output : graph.outputs()) {
    if (output->name.empty()) output->name = "y";
  }
  for (Value* input : graph.inputs()) {
    if (input->name.empty()) input->name = "x";
  }
  for (const Node& node : graph) {
    if (node.result() != nullptr && node.result()->name.empty()) node.result()->name = "t";
  }
  assign_names(*counterexample.model);
  Dice dice(1);
  const Trial verdict = try_case(counterexample, subject, dice, 0);
  RuleTest test{.outcome = Outcome::kRefuted, .reason = verdict.reason};
  if (verdict.rewritten) test.rewritten = to_text(*verdict.rewritten);
  for (size_t i = 0; i < counterexample.inputs.size(); ++i) graph.inputs()[i]->default_value = counterexample.inputs[i];
  test.counterexample = to_text(*counterexample.model);
  return test;
}

}  // namespace

RuleTest test_rule(const Rule& rule, std::string_view dialect, int64_t cases) {
  if (rule.has(Rule::kAbstract) || rule.results.empty()) {
    return {.outcome = Outcome::kSkipped, .reason = "it does not claim to keep values"};
  }
  const std::string own = examples_of(*rule.location.source, rule.location.span).dialect;
  const Subject subject(rule, *find_dialect(own.empty() ? dialect : own));
  Search search(subject);
  if (std::optional<Case> counterexample = search.run(cases)) {
    const Case smallest = search.smallest(*std::move(counterexample));
    RuleTest test = refutation(smallest.copy(), subject);
    test.missing_tags = missing_tags(subject, smallest, cases);
    return test;
  }
  const bool is_opaque = search.fired_in_vain() && std::ranges::count(rule.tags, kOpaqueTag) > 0;
  if (is_opaque) return {.outcome = Outcome::kSkipped, .reason = search.why_untested()};
  if (search.cases() == 0) return {.outcome = Outcome::kUntested, .reason = search.why_untested()};
  return {Outcome::kPassed, search.cases()};
}

}  // namespace regraft
