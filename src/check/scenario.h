#pragma once

#include <deque>
#include <optional>
#include <unordered_map>

#include "check/inventor.h"

namespace regraft {

/// The nodes that `values` depend on, each after those that it reads. The search ends at a value that `is_given`.
std::vector<Node*> nodes_behind(std::span<Value* const> values, FunctionRef<bool(const Value&)> is_given);

/// One run of a model that is being rewritten, evaluated as far as it is asked for.
class Scenario {
 public:
  /// With a guess, it makes up the inputs that are not given, the inputs of bodies, and the results of nodes that
  /// do not run. Without one, it has no data for these nor for what follows from them.
  Scenario(const Model& model, const NamedTensors& inputs, std::optional<Guess> guess);

  std::optional<Datum> datum(Value& value);

 private:
  void compute(Node& node);
  std::optional<Datum> lookup(const Value& value);
  std::optional<Datum> invent(const Value& value);
  void forget_oldest(const std::unordered_map<const Value*, int>& pending_reads);

  std::optional<Inventor> inventor_;
  bool has_invented_ = false;
  std::unordered_map<const Value*, std::optional<Datum>> data_;

  /// The results in `data_`, from the oldest. They can be computed again, so they go when they take much memory.
  std::deque<const Value*> results_;
  uint64_t result_bytes_ = 0;
};

}  // namespace regraft
