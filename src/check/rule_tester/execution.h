#pragma once

#include <optional>
#include <string>

#include "check/rule_tester/case.h"
#include "ir/evaluation.h"

namespace regraft::tester {

/// What an operator's definition leaves to the runtime.
struct Latitude {
  enum class Rounding : uint8_t {
    kNone,
    kExact,  ///< To the nearest number, as IEEE 754 has it
    kLoose,  ///< By an approximation, or in sums of any order
  };

  Rounding rounding = Rounding::kLoose;
  bool zero_sign = true;

  /// The order and width of its products and sums, and so where they overflow.
  bool overflow = false;

  /// Where an infinity meets a zero: in the padding, as a weight of an interpolation, or as a variance.
  bool infinities = false;

  /// The rounding of its coordinates, whose effect follows the neighbours of an element.
  bool coordinates = false;
};

/// One run of a graph.
struct Run {
  /// The items of a sequence count as outputs of their own.
  std::vector<Tensor> outputs;
  std::vector<const Value*> sources;

  /// Set if it did not finish.
  std::optional<std::string> failure;

  /// It was a size that could not be worked out.
  bool failed_to_reshape = false;

  /// The failure is the evaluator's and not the graph's, or the results are for the runtime to choose.
  bool is_inconclusive = false;
  bool has_non_finite = false;
  bool has_overflow = false;
  bool has_negative_zero = false;
};

/// Runs an inferred graph, exactly or with the errors that its roundings may have.
class Execution {
 public:
  /// With `any_rounding`, the results of basic arithmetic count as uncertain too.
  Execution(const Graph& graph, bool any_rounding);

  /// With `noise`, whatever is uncertain is off by a random error.
  Run run(const std::vector<Tensor>& inputs, Dice* noise = nullptr);

  bool is_uncertain() const { return is_uncertain_; }
  bool leaves_zero_sign() const { return leaves_zero_sign_; }

  /// The relative error of one uncertain rounding.
  double precision(DType dtype) const;

 private:
  void run(Node& node);
  bool rounds(const Latitude& latitude) const;
  void blur_operands(const Node& node, const Latitude& latitude, std::vector<Datum>& operands) const;
  void blur(Tensor& tensor, const Value& value, const Latitude& latitude, bool spares_short) const;

  const Graph& graph_;
  bool any_rounding_;
  bool is_uncertain_ = false;
  bool leaves_zero_sign_ = false;

  /// By the ids of the nodes and of the values.
  std::vector<Latitude> latitudes_;
  std::vector<Datum> data_;
  Run run_;
  Dice* noise_ = nullptr;
};

}  // namespace regraft::tester
