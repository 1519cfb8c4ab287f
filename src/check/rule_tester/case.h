#pragma once

#include <memory>
#include <vector>

#include "check/rule_tester/theme.h"
#include "ir/model.h"

namespace regraft::tester {

/// A small model, and a tensor for each of its inputs.
struct Case {
  /// In a tensor that is drawn, and in an input of an example.
  static constexpr int64_t kMostElements = 4096;
  static constexpr int64_t kMostExampleElements = 1 << 20;

  std::shared_ptr<Model> model;
  std::vector<Tensor> inputs;

  Graph& graph() const { return model->graph(); }

  /// Whether an input is too large for a search around it.
  bool is_large() const;

  /// One that can be edited without touching this.
  Case copy() const;

  /// The inputs, then the constants, that hold numbers.
  std::vector<Value*> leaves() const;
  const Tensor& tensor_of(const Value& leaf) const;

  /// An input keeps its symbolic sizes as long as it keeps its rank.
  void set(Value& leaf, Tensor tensor);

  /// Gives the size `to` to each axis of a leaf that has the size `from`, and if `steering_too` to what lists it.
  void resize(int64_t from, int64_t to, bool steering_too);

  /// Gives another dtype to all leaves that have `from` and do not steer.
  void retype(DType from, DType to);

  /// Adds an input, which gets a name in `settle`.
  Value& add_input(Tensor tensor, std::shared_ptr<const Quantization> quantization = nullptr);

  /// After edits: drops what no output needs, and infers the rest anew. Returns whether the model is valid.
  bool settle();
};

/// Whether the leaf looks like sizes, axes or indices, which most other numbers would not fit.
bool steers(const Value& leaf);

/// Readies a node for its graph's opset and infers it. Returns whether it is valid.
bool admit_and_infer(Node& node);

/// Adds the opsets that the rule's operators need and the graph lacks.
void import_opsets(Graph& graph, const Subject& subject, Dice* dice);

/// A case for each `example` of the rule. Throws an `Error` with a caret for one that cannot be read.
std::vector<Case> read_examples(const Subject& subject, Dice& dice);

}  // namespace regraft::tester
