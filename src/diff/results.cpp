#include "diff/results.h"

#include <algorithm>
#include <map>
#include <set>

#include "check/baseline.h"
#include "check/coverage_gaps.h"
#include "diff/pairing.h"
#include "support/error.h"
#include "support/text.h"

namespace regraft::diff {
namespace {

std::vector<std::string_view> names_of(std::span<Value* const> values) {
  std::vector<std::string_view> names;
  for (const Value* value : values) names.push_back(value->name);
  return names;
}

std::vector<std::string_view> names_of(const NamedTensors& tensors) {
  std::vector<std::string_view> names;
  for (const auto& [name, tensor] : tensors) names.push_back(name);
  return names;
}

/// The inputs of `from` under the names of `to`, without those that it does not take.
NamedTensors translate(const NamedTensors& inputs, const Model& from, const Model& to) {
  const std::vector<std::string_view> old_names = names_of(from.graph().inputs());
  const std::vector<std::string_view> new_names = names_of(to.graph().inputs());
  const std::vector<Index> places = pair_names(old_names, new_names);
  const std::map<std::string_view, Tensor> given(inputs.begin(), inputs.end());
  NamedTensors translated;
  for (size_t i = 0; i < places.size(); ++i) {
    if (const auto found = given.find(old_names[i]); found != given.end() && places[i] != kNone)
      translated.emplace_back(new_names[places[i]], found->second);
  }
  return translated;
}

/// Why `to` cannot take the inputs of some run of `from`.
std::optional<std::string> misfit(const Baseline& baseline, const Model& from, const Model& to) {
  try {
    for (const Baseline::Run& run : baseline.runs()) require_fitting_inputs(to, translate(run.inputs, from, to));
    return std::nullopt;
  } catch (const Error& error) {
    return error.what();
  }
}

void note_difference(Results& results, std::string difference) {
  if (!results.difference) results.difference = std::move(difference);
}

void add_run(Results& results, const NamedTensors& a, const NamedTensors& b, double tolerance) {
  const std::vector<Index> places = pair_names(names_of(a), names_of(b));
  std::vector<bool> is_paired(b.size());
  size_t row = 0;
  for (size_t i = 0; i < a.size(); ++i) {
    const auto& [name, tensor] = a[i];
    if (places[i] == kNone) {
      note_difference(results, fmt::format("only A has the output '{}'", printable(name)));
      continue;
    }
    is_paired[places[i]] = true;
    const Tensor& other = b[places[i]].second;
    const Comparison comparison = compare({a[i]}, {{name, other}}, tolerance);
    if (comparison.difference) note_difference(results, *comparison.difference);
    if (row == results.outputs.size()) results.outputs.push_back({name});
    OutputGap& gap = results.outputs[row++];
    gap.largest_difference = std::max(gap.largest_difference, largest_difference(tensor, other));
    gap.largest_error = std::max(gap.largest_error, comparison.largest_error);
    gap.agrees &= !comparison.difference;
  }
  for (size_t i = 0; i < b.size(); ++i) {
    if (!is_paired[i]) note_difference(results, fmt::format("only B has the output '{}'", printable(b[i].first)));
  }
}

/// Equal codes are other numbers under another scale.
void compare_quantization(Results& results, std::span<Value* const> a, std::span<Value* const> b) {
  const std::vector<Index> places = pair_names(names_of(a), names_of(b));
  for (size_t i = 0; i < a.size(); ++i) {
    if (places[i] == kNone) continue;
    const Type& was = a[i]->type;
    const Type& is = b[places[i]]->type;
    if (was.quantization && is.quantization && *was.quantization != *is.quantization)
      note_difference(results,
                      printable(fmt::format("'{}' was {} and is {}", a[i]->name, to_string(was), to_string(is))));
  }
}

/// `baseline` is of `models[first]`.
Results replay(const Baseline& baseline, const Both<Model*>& models, int first, double tolerance) {
  Results results;
  results.not_covered = coverage_gaps(*models[first], baseline, false);
  Model& other = *models[1 - first];
  for (const Baseline::Run& run : baseline.runs()) {
    results.runs.push_back(describe(run.inputs));
    Both<NamedTensors> outputs;
    outputs[first] = run.outputs;
    try {
      outputs[1 - first] = run_model(other, translate(run.inputs, *models[first], other));
    } catch (const Error& error) {
      note_difference(results, fmt::format("only {} fails: {}", first == 0 ? 'B' : 'A', error.what()));
      continue;
    }
    add_run(results, outputs[0], outputs[1], tolerance);
  }
  compare_quantization(results, models[0]->graph().inputs(), models[1]->graph().inputs());
  compare_quantization(results, models[0]->graph().outputs(), models[1]->graph().outputs());
  return results;
}

std::string not_run(char model, const Error& error, bool inputs_were_given) {
  return fmt::format("{} does not run: {}{}", model, error.what(),
                     inputs_were_given ? "" : "; try --inputs or --input-shape");
}

bool is_reordered(std::span<Value* const> a, std::span<Value* const> b) {
  std::vector<Index> places = pair_names(names_of(a), names_of(b));
  std::erase(places, kNone);
  return !std::ranges::is_sorted(places);
}

}  // namespace

int64_t freeze_unshared_defaults(Model& model, const Model& other) {
  const std::vector<std::string_view> names = names_of(other.graph().inputs());
  const std::set<std::string_view> shared(names.begin(), names.end());
  std::vector<Value*> unshared;
  std::ranges::copy_if(model.graph().inputs(), std::back_inserter(unshared),
                       [&shared](const Value* input) { return input->default_value && !shared.contains(input->name); });
  for (Value* input : unshared) model.graph().freeze_input(*input);
  return std::ssize(unshared);
}

Results compare_results(Model& a, Model& b, const std::optional<NamedTensors>& inputs, double tolerance) {
  if (inputs) require_fitting_inputs(a, *inputs);
  for (Model* model : {&a, &b}) {
    if (const std::string names = list_unevaluable(*model); !names.empty())
      return {fmt::format("{} has operators that cannot be evaluated: {}", model == &a ? 'A' : 'B', names)};
  }
  Results failure;
  try {
    const Baseline of_a = inputs ? Baseline::on(a, *inputs) : Baseline::on_generated_inputs(a);
    const std::optional<std::string> reason = misfit(of_a, a, b);
    if (!reason) return replay(of_a, {&a, &b}, 0, tolerance);
    failure.difference = "B does not take the inputs of A: " + *reason;
  } catch (const Error& error) {
    failure.not_compared = not_run('A', error, inputs.has_value());
  }
  if (inputs) return failure;
  // B may have fixed what A leaves open.
  try {
    const Baseline of_b = Baseline::on_generated_inputs(b);
    return misfit(of_b, b, a) ? failure : replay(of_b, {&a, &b}, 1, tolerance);
  } catch (const Error& error) {
    return {failure.not_compared.value_or(not_run('B', error, false))};
  }
}

std::vector<std::string> interface_notes(const Model& a, const Model& b) {
  std::vector<std::string> notes;
  for (const Opset& opset : a.graph().opsets) {
    if (const int64_t version = b.graph().opset(opset.domain).value_or(opset.version); version != opset.version)
      notes.push_back(fmt::format("the opset of {} was {} and is {}", printable(opset.domain), opset.version, version));
  }
  if (is_reordered(a.graph().inputs(), b.graph().inputs())) notes.emplace_back("the inputs are in another order");
  if (is_reordered(a.graph().outputs(), b.graph().outputs())) notes.emplace_back("the outputs are in another order");
  return notes;
}

}  // namespace regraft::diff
