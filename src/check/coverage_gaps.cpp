#include "check/coverage_gaps.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <unordered_map>

#include "support/text.h"

namespace regraft {
namespace {

void add_gap(std::vector<std::string>& gaps, std::string_view what, const std::vector<std::string>& items) {
  constexpr size_t kMostShown = 6;
  if (items.empty()) return;
  std::string list;
  for (size_t i = 0; i < std::min(items.size(), kMostShown); ++i) list += (i > 0 ? ", " : "") + items[i];
  if (items.size() > kMostShown) list += fmt::format(" and {} more", items.size() - kMostShown);
  gaps.push_back(fmt::format("{}: {}", what, list));
}

std::vector<std::string> dims_of_one_size(const Model& model, const Baseline& baseline) {
  std::unordered_map<std::string_view, std::vector<const Tensor*>> tensors;
  for (const Baseline::Run& run : baseline.runs()) {
    for (const auto& [name, tensor] : run.inputs) tensors[name].push_back(&tensor);
  }
  std::vector<std::string> dims;
  for (const Value* input : model.graph().inputs()) {
    const Shape shape = input->type.shape.value_or(Shape());
    for (size_t axis = 0; axis < shape.size() && !input->default_value; ++axis) {
      std::set<int64_t> sizes;
      for (const Tensor* tensor : tensors[input->name]) sizes.insert(tensor->extents()[axis]);
      if (!shape[axis].is_static() && sizes.size() == 1)
        dims.push_back(fmt::format("axis {} of '{}' ({})", axis, printable(input->name), *sizes.begin()));
    }
  }
  return dims;
}

std::vector<std::string> silent_outputs(const Baseline& baseline) {
  std::vector<std::string> names;
  const NamedTensors& outputs = baseline.runs()[0].outputs;
  for (size_t i = 0; i < outputs.size(); ++i) {
    const auto tells = [i](const Baseline::Run& run) { return says_something(run.outputs[i].second); };
    if (std::ranges::none_of(baseline.runs(), tells)) names.push_back(fmt::format("'{}'", printable(outputs[i].first)));
  }
  return names;
}

}  // namespace

std::vector<std::string> coverage_gaps(const Model& model, const Baseline& baseline, bool is_generated) {
  std::vector<std::string> gaps;
  if (is_generated) add_gap(gaps, "a second size of", dims_of_one_size(model, baseline));
  add_gap(gaps, "outputs that were empty or NaN throughout", silent_outputs(baseline));
  return gaps;
}

}  // namespace regraft
