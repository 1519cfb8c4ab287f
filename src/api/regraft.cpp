// The public classes. Within `v1` a bare name is the public one, and `regraft::` picks the library's own.
#include <algorithm>
#include <deque>
#include <utility>

#include "check/check.h"
#include "dialects/tf/functions.h"
#include "engine/search.h"
#include "ir/clone.h"
#include "pipelines/dialects.h"
#include "pipelines/model_files.h"
#include "pipelines/optimize.h"
#include "pipelines/shipped_packs.h"
#include "support/text.h"

// Last, since its names would be ambiguous in the headers above.
#include "regraft/regraft.h"

namespace regraft::v1 {
namespace {

constexpr size_t kMostArguments = 100;

template <typename Work>
auto with_public_errors(const Work& work) {
  try {
    return work();
  } catch (const regraft::Error& error) {
    throw Error(error.what());
  }
}

class ValueView final : public Value {
 public:
  explicit ValueView(const regraft::Value& value) : value_(value) {}

  std::string_view name() const override { return value_.name; }
  std::string_view dtype() const override {
    return value_.type.dtype == DType::kUnknown ? std::string_view() : to_string(value_.type.dtype);
  }

  std::optional<std::vector<std::optional<int64_t>>> shape() const override {
    if (!value_.type.shape) return std::nullopt;
    std::vector<std::optional<int64_t>> sizes;
    for (const Dim& size : *value_.type.shape)
      sizes.push_back(size.is_static() ? std::optional(size.value()) : std::nullopt);
    return sizes;
  }

  std::optional<std::vector<double>> elements() const override {
    const DType type = value_.constant.dtype();
    if (!is_float(type) && !is_integer(type) && type != DType::kBool) return std::nullopt;
    const Tensor tensor = value_.constant.loaded();
    std::vector<double> numbers(static_cast<size_t>(tensor.size()));
    for (size_t i = 0; i < numbers.size(); ++i) numbers[i] = tensor.number(static_cast<int64_t>(i));
    return numbers;
  }

 private:
  const regraft::Value& value_;
};

/// The rules and conditions of some options, which must outlive it.
class GivenRules {
 public:
  GivenRules(const regraft::Model& model, const Options& options) : set(model.dialect, shipped_packs()) {
    for (const auto& [name, condition] : options.conditions) {
      set.add_function(name, 1, kMostArguments, [&test = condition](Arguments arguments) {
        std::deque<ValueView> views;
        std::vector<const Value*> values;
        for (const Term& argument : arguments)
          values.push_back(argument.is_none() ? nullptr : &views.emplace_back(argument.require_value()));
        return Term(test(values));
      });
    }
    choice = {.files = options.rule_files, .skip = options.skip};
    if (!options.rules.empty()) choice.rules = set.load(Source("rules", options.rules)).rules;
  }

  RuleSet set;
  RuleChoice choice;
};

Report summarize(const RewriteReport& rewrites, const RuleSet& set) {
  Report report{{}, set.warnings()};
  for (const auto& [name, count] : rewrites.counts()) report.applied.emplace(name, count);
  for (const auto& [name, decline] : rewrites.declines) {
    if (decline.is_mistake) report.warnings.push_back(decline.warning());
  }
  return report;
}

std::string failure_of(const Verdict& verdict) {
  if (!verdict.fault) return fmt::format("{}; no rewrite is at fault: {}", *verdict.difference, verdict.other_cause);
  const Fault& fault = *verdict.fault;
  return fmt::format("{}; at fault is {} ({}): {}", *verdict.difference, printable(fault.rule), fault.place(),
                     fault.difference);
}

Report transform(std::unique_ptr<regraft::Model>& model, bool checks, FunctionRef<Report(regraft::Model&)> change) {
  if (!checks) return change(*model);
  Report report;
  const auto apply = [&](regraft::Model& copy) { report = change(copy); };
  const auto apply_again = [&](regraft::Model& copy) { change(copy); };
  const auto original = [&] { return clone_model(*model); };
  const auto copy_of = [](regraft::Model& changed) { return clone_model(changed); };
  std::unique_ptr<regraft::Model> result = original();
  const Verdict verdict = check_transformation(*result, {apply, original, apply_again, copy_of, tf::inline_calls},
                                               std::nullopt, kDefaultTolerance);
  if (verdict.difference) throw CheckFailed(failure_of(verdict));
  for (const std::string& gap : verdict.not_covered) report.warnings.push_back("not covered by the check: " + gap);
  result->keep_alive(std::move(model));
  model = std::move(result);
  return report;
}

}  // namespace

struct Model::State {
  std::unique_ptr<regraft::Model> model;
};

Model::Model(const std::string& path) : state_(std::make_unique<State>()) {
  register_builtin_dialects();
  state_->model = with_public_errors([&] { return load_model(path); });
}

Model::Model(Model&&) noexcept = default;
Model& Model::operator=(Model&&) noexcept = default;
Model::~Model() = default;

std::vector<std::string> Model::save(const std::string& path) {
  with_public_errors([&] { return save_model(*state_->model, path); });
  return std::exchange(state_->model->warnings, {});
}

int64_t Model::node_count() const { return state_->model->node_count(); }

Report Model::optimize(const Options& options) {
  return with_public_errors([&] {
    GivenRules given(*state_->model, options);
    const std::vector<Stage> stages = optimize_stages(given.set, state_->model->dialect, given.choice);
    return transform(state_->model, options.check, [&](regraft::Model& model) {
      const RewriteReport rewrites = regraft::optimize(model, stages, {});
      Report report = summarize(rewrites, given.set);
      if (!given.choice.files.empty() || !given.choice.rules.empty())
        std::ranges::copy(rewrites.undoings(stages[0].rules), std::back_inserter(report.warnings));
      return report;
    });
  });
}

Report Model::rewrite(const Options& options) {
  return with_public_errors([&] {
    GivenRules given(*state_->model, options);
    const std::vector<Stage> stages = rewrite_stages(given.set, given.choice);
    return transform(state_->model, options.check,
                     [&](regraft::Model& model) { return summarize(regraft::rewrite(model, stages), given.set); });
  });
}

std::vector<std::string> Model::search(const std::string& pattern, const Options& options) {
  return with_public_errors([&] {
    regraft::Model& model = *state_->model;
    GivenRules given(model, options);
    for (const std::string& file : options.rule_files) given.set.load(file);
    const Rule& query = given.set.load_query(Source("pattern", pattern));
    prepare_for_matching(model);
    std::vector<std::string> names;
    for (const Match& match : regraft::search(model, query)) names.emplace_back(label(*match.roots[0]->producer()));
    return names;
  });
}

}  // namespace regraft::v1
