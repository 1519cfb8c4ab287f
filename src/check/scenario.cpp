#include "check/scenario.h"

#include <algorithm>
#include <unordered_set>

#include "engine/outline.h"
#include "support/error.h"

namespace regraft {
namespace {

constexpr uint64_t kMostKeptBytes = uint64_t{512} << 20U;

uint64_t size_of(const std::optional<Datum>& datum) { return datum && datum->tensor ? datum->tensor.byte_size() : 0; }

void for_each_read_value(Node& node, FunctionRef<void(Value&)> visit) {
  for_each_read(node, [&visit](Use use) { visit(*use.node->operand(use.operand)); });
}

}  // namespace

std::vector<Node*> nodes_behind(std::span<Value* const> values, FunctionRef<bool(const Value&)> is_given) {
  struct Visit {
    Node* node;
    bool is_expanded;
  };
  std::vector<Visit> stack;
  const auto push = [&](const Value& value) {
    if (value.producer() != nullptr && !is_given(value)) stack.push_back({value.producer(), false});
  };
  for (const Value* value : values) push(*value);
  std::vector<Node*> order;
  std::unordered_set<const Node*> seen;
  while (!stack.empty()) {
    const Visit visit = stack.back();
    stack.pop_back();
    if (visit.is_expanded) {
      order.push_back(visit.node);
    } else if (seen.insert(visit.node).second) {
      stack.push_back({visit.node, true});
      for_each_read_value(*visit.node, push);
    }
  }
  return order;
}

Scenario::Scenario(const Model& model, const NamedTensors& inputs, std::optional<Guess> guess) : inventor_(guess) {
  const std::unordered_map<std::string_view, Tensor> given(inputs.begin(), inputs.end());
  for (const Value* input : model.graph().inputs()) {
    const Tensor& tensor = given.contains(input->name) ? given.at(input->name) : input->default_value;
    if (!tensor) continue;
    data_[input] = Datum{tensor};
    if (inventor_) inventor_->learn(*input, tensor);
  }
}

std::optional<Datum> Scenario::datum(Value& value) {
  Value* const wanted = &value;
  const std::vector<Node*> plan =
      nodes_behind({&wanted, 1}, [this](const Value& each) { return data_.contains(&each); });
  std::unordered_map<const Value*, int> pending_reads{{wanted, 1}};
  for (Node* node : plan) for_each_read_value(*node, [&](const Value& read) { ++pending_reads[&read]; });
  for (Node* node : plan) {
    compute(*node);
    for_each_read_value(*node, [&](const Value& read) {
      if (--pending_reads[&read] == 0) pending_reads.erase(&read);
    });
    forget_oldest(pending_reads);
  }
  return lookup(value);
}

std::optional<Datum> Scenario::lookup(const Value& value) {
  if (const auto found = data_.find(&value); found != data_.end()) return found->second;
  // A result is missing only across the back edge of a loop.
  if (value.producer() != nullptr) return std::nullopt;
  return value.is_input() ? data_[&value] = invent(value) : Datum{value.constant};
}

std::optional<Datum> Scenario::invent(const Value& value) {
  Tensor tensor = inventor_ ? inventor_->invent(value) : Tensor();
  if (!tensor) return std::nullopt;
  has_invented_ = true;
  return Datum{std::move(tensor)};
}

void Scenario::compute(Node& node) {
  bool is_ready = true;
  for_each_read_value(node, [&](const Value& read) { is_ready &= lookup(read).has_value(); });
  std::vector<Datum> results;
  try {
    if (is_ready) results = run_node(node, [this](const Value& read) { return lookup(read).value_or(Datum()); });
  } catch (const Error&) {
    results.clear();
  }
  for (const Value* result : node.results()) {
    if (result == nullptr || data_.contains(result)) continue;
    std::optional<Datum> datum = results.empty() ? invent(*result) : std::move(results[result->result_index()]);
    // Real data stands even against inference; data that follows from a guess does not.
    if (datum && datum->tensor && inventor_ && !inventor_->learn(*result, datum->tensor) && has_invented_)
      datum.reset();
    result_bytes_ += size_of(datum);
    results_.push_back(result);
    data_[result] = std::move(datum);
  }
}

void Scenario::forget_oldest(const std::unordered_map<const Value*, int>& pending_reads) {
  for (size_t left = results_.size(); left > 0 && result_bytes_ > kMostKeptBytes; --left) {
    const Value* oldest = results_.front();
    results_.pop_front();
    if (pending_reads.contains(oldest)) {
      results_.push_back(oldest);
    } else {
      result_bytes_ -= size_of(data_[oldest]);
      data_.erase(oldest);
    }
  }
}

}  // namespace regraft
