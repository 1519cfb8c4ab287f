#include "check/rewrite_check.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <unordered_set>

#include "check/baseline.h"
#include "engine/outline.h"
#include "lang/rule.h"
#include "support/error.h"
#include "support/text.h"

namespace regraft {
namespace {

using Data = std::unordered_map<const Value*, Datum>;

constexpr const char* kNoInputs = "no inputs were found on which its nodes run and give numbers";

void append_tensors(const std::string& name, const Datum& datum, NamedTensors& tensors) {
  if (datum.tensor) tensors.emplace_back(name, datum.tensor);
  for (size_t i = 0; datum.sequence && i < datum.sequence->size(); ++i)
    append_tensors(fmt::format("{}[{}]", name, i), (*datum.sequence)[i], tensors);
}

bool is_finite(const Tensor& tensor) {
  const Tensor loaded = tensor.loaded();
  for (int64_t i = 0; is_float(tensor.dtype()) && i < tensor.size(); ++i) {
    if (!std::isfinite(loaded.number(i))) return false;
  }
  return true;
}

/// It takes a shape, and its numbers follow from its place in the graph. A dropout, by contrast, is seldom random.
bool draws_from_nothing(const Node& node) {
  const DType first = node.operand(0) != nullptr ? node.operand(0)->type.dtype : DType::kUnknown;
  return node.op().effect == Effect::kRandom && is_integer(first);
}

/// The two sides of a rewrite, cut out of their graph.
class Subgraph {
 public:
  explicit Subgraph(const Change& change) : change_(change) {
    for (const std::span<Node* const> nodes : {change.old_nodes, change.new_nodes}) {
      for (const Node* node : nodes) {
        inner_.insert(node);
        for (const Graph* body : node->bodies()) body->for_each_node([this](Node& each) { inner_.insert(&each); });
      }
    }
    for (const auto [old, with] : change.replacements) {
      // What nothing reads may change, as the mask of a dropout that is removed.
      if (old->uses().empty()) continue;
      before_.values.push_back(old);
      after_.values.push_back(with);
    }
    plan(before_);
    plan(after_);
  }

  /// What the sides read, constants too.
  const std::vector<Value*>& leaves() const { return leaves_; }

  /// Empty if there is none.
  std::string obstacle() const {
    std::set<std::string> names;
    for (const Side* side : {&before_, &after_}) {
      for (Node* node : side->nodes) {
        if (draws_from_nothing(*node)) return fmt::format("{} draws random numbers", printable(node->op().name));
        names.merge(unevaluable_operators(*node));
      }
    }
    return names.empty() ? "" : fmt::format("{} cannot be evaluated", *names.begin());
  }

  /// Adds to `verdict` what these data for the leaves show, and returns whether they show anything.
  bool compare_on(Data data, double tolerance, RewriteVerdict& verdict) const {
    NamedTensors inputs;
    for (const Value* leaf : leaves_) {
      if (!leaf->constant) append_tensors(std::string(leaf->name), data.at(leaf), inputs);
    }
    NamedTensors wanted;
    try {
      wanted = run(before_, data);
    } catch (const Error&) {
      return false;
    }
    const auto all = [](const NamedTensors& tensors, bool (*test)(const Tensor&)) {
      return std::ranges::all_of(tensors, test, &NamedTensors::value_type::second);
    };
    const auto is_tagged = [this](std::string_view tag) {
      return change_.rule != nullptr && change_.rule->has_tag(tag);
    };
    Comparison comparison;
    try {
      const NamedTensors got = run(after_, data);
      comparison = compare(wanted, got, tolerance, "the value");
      if (comparison.difference && is_tagged("reorders_rounding")) {
        // Where large values cancel, as in a Gelu far below 0, the old results are mostly rounding error themselves.
        const double error = distance(wanted, got);
        if (error <= tolerance * largest_magnitude(inputs) && error <= rounding_noise(data, wanted)) return false;
      }
    } catch (const Error& error) {
      if (is_tagged("may_fail")) return false;
      comparison.difference = fmt::format("the new nodes fail where the old ones ran: {}", error.what());
    }
    if (comparison.difference && is_tagged("assumes_finite") && !(all(inputs, is_finite) && all(wanted, is_finite)))
      return false;
    verdict.comparison.largest_error = std::max(verdict.comparison.largest_error, comparison.largest_error);
    if (comparison.difference)
      verdict.comparison.difference = fmt::format("{} (inputs: {})", *comparison.difference, describe(inputs));
    const auto is_always_empty = [](const Value* value) {
      return value->type.shape && element_count(*value->type.shape).is(0);
    };
    return comparison.difference || std::ranges::all_of(before_.values, is_always_empty) ||
           std::ranges::any_of(wanted, says_something, &NamedTensors::value_type::second);
  }

 private:
  struct Side {
    std::vector<Value*> values;
    std::vector<Node*> nodes;
  };

  bool is_leaf(const Value& value) const {
    return value.producer() == nullptr || (value.producer()->is_attached() && !inner_.contains(value.producer()));
  }

  void plan(Side& side) {
    side.nodes = nodes_behind(side.values, [this](const Value& value) { return is_leaf(value); });
    const auto note = [this](Value* value) {
      if (is_leaf(*value) && known_leaves_.insert(value).second) leaves_.push_back(value);
    };
    for (Node* node : side.nodes) for_each_read(*node, [&note](Use use) { note(use.node->operand(use.operand)); });
    std::ranges::for_each(side.values, note);
  }

  /// How far rounding alone may move `wanted`, the results of the old side.
  double rounding_noise(const Data& data, const NamedTensors& wanted) const {
    constexpr uint32_t kTrials = 4;
    constexpr double kMargin = 2;
    double largest = 0;
    for (uint32_t trial = 1; trial <= kTrials; ++trial) {
      Data fresh;
      for (const Value* leaf : leaves_) fresh[leaf] = data.at(leaf);
      try {
        largest = std::max(largest, distance(wanted, run(before_, fresh, trial)));
      } catch (const Error&) {
        return 0;
      }
    }
    return std::isfinite(largest) ? kMargin * largest : 0;
  }

  /// With a `noise` other than 0, each result is a rounding step off.
  NamedTensors run(const Side& side, Data& data, uint32_t noise = 0) const {
    for (Node* node : side.nodes) {
      const auto is_known = [&data](const Value* result) { return result == nullptr || data.contains(result); };
      if (std::ranges::all_of(node->results(), is_known)) continue;
      std::vector<Datum> results = run_node(*node, [&data](const Value& value) { return data[&value]; });
      for (const Value* result : node->results()) {
        if (result == nullptr) continue;
        Datum& datum = data[result] = std::move(results[result->result_index()]);
        if (noise != 0) datum.tensor = nudged(datum.tensor, noise * result->id() + noise);
      }
    }
    NamedTensors tensors;
    for (size_t i = 0; i < side.values.size(); ++i)
      append_tensors(std::string(before_.values[i]->name), data[side.values[i]], tensors);
    return tensors;
  }

  const Change& change_;
  std::unordered_set<const Node*> inner_;
  Side before_;
  Side after_;
  std::vector<Value*> leaves_;
  std::unordered_set<const Value*> known_leaves_;
};

/// From the plainest. The constants hint at a dtype, and at the size of the channels or columns.
std::vector<Guess> guesses_for(std::span<Value* const> leaves, int round) {
  constexpr size_t kMostExtents = 6;
  std::vector<DType> dtypes;
  std::vector<int64_t> extents{0};
  for (const Value* leaf : leaves) {
    if (is_float(leaf->type.dtype)) dtypes.assign(1, leaf->type.dtype);
    for (const int64_t extent : leaf->constant.extents()) {
      if (extents.size() <= kMostExtents && std::ranges::count(extents, extent) == 0) extents.push_back(extent);
    }
  }
  if (dtypes.empty()) dtypes = {DType::kF32, DType::kI64, DType::kI32, DType::kBool};
  std::vector<Guess> guesses;
  for (const auto elements : {InputSampler::first_choice(round), InputSampler::Elements::kPositive}) {
    for (const DType dtype : dtypes) {
      for (const int64_t size : {0, 3 + round, 12 * (round + 1), 1}) {
        for (const int64_t extent : extents) {
          for (const size_t rank : {4 - round, 3 + round, 2, 1, 5}) {
            for (const int64_t axis : {-1, 1}) guesses.push_back({round, elements, size, rank, dtype, axis, extent});
          }
        }
      }
    }
  }
  return guesses;
}

}  // namespace

RewriteVerdict check_in_scenarios(const Change& change, std::span<Scenario> scenarios, double tolerance) {
  const Subgraph subgraph(change);
  RewriteVerdict verdict{subgraph.obstacle(), {}};
  if (!verdict.obstacle.empty()) return verdict;
  bool is_telling = false;
  for (Scenario& scenario : scenarios) {
    Data data;
    for (Value* leaf : subgraph.leaves()) {
      if (std::optional<Datum> datum = scenario.datum(*leaf)) data[leaf] = *std::move(datum);
    }
    if (data.size() == subgraph.leaves().size()) is_telling |= subgraph.compare_on(std::move(data), tolerance, verdict);
    if (verdict.comparison.difference) break;
  }
  if (!is_telling) verdict.obstacle = kNoInputs;
  return verdict;
}

RewriteVerdict check_in_isolation(const Change& change, double tolerance) {
  const Subgraph subgraph(change);
  RewriteVerdict verdict{subgraph.obstacle(), {}};
  if (!verdict.obstacle.empty()) return verdict;
  const auto is_certain = [](const Value* leaf) { return leaf->type.dtype != DType::kUnknown && leaf->type.extents(); };
  const bool has_choice = !std::ranges::all_of(subgraph.leaves(), is_certain);
  bool is_telling = false;
  for (int round = 0; round < InputSampler::kRounds && !verdict.comparison.difference; ++round) {
    std::set<std::string> tried;
    for (const Guess& guess : guesses_for(subgraph.leaves(), round)) {
      std::string types = std::to_string(static_cast<int>(guess.elements));
      if (!has_choice && !tried.insert(types).second) continue;
      Inventor inventor(guess);
      Data data;
      for (const Value* leaf : subgraph.leaves()) {
        const Tensor tensor = inventor.invent(*leaf);
        if (!tensor) break;
        data[leaf] = {tensor};
        types += to_string(tensor.type());
      }
      if (data.size() < subgraph.leaves().size() || !tried.insert(types).second) continue;
      if (!subgraph.compare_on(std::move(data), tolerance, verdict)) continue;
      is_telling = true;
      break;
    }
  }
  if (!is_telling) verdict.obstacle = kNoInputs;
  return verdict;
}

}  // namespace regraft
