#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ir/graph.h"

namespace regraft {

/// A node's attributes, with their defaults. The getters throw an `Error` if there is no value or it
/// has another kind.
class Call {
 public:
  explicit Call(const Node& node) : node_(node) {}

  const Node& node() const { return node_; }
  int32_t version() const { return node_.version; }
  size_t operand_count() const { return node_.operand_count(); }
  size_t result_count() const { return node_.results().size(); }
  bool has_operand(size_t index) const { return node_.operand(index) != nullptr; }
  bool has_result(size_t index) const { return node_.result(index) != nullptr; }

  /// Whether the attribute is written on the node.
  bool has_attribute(std::string_view name) const { return node_.find_attribute(name) != nullptr; }

  int64_t int_attribute(std::string_view name) const;
  double float_attribute(std::string_view name) const;
  std::string string_attribute(std::string_view name) const;
  std::vector<int64_t> ints_attribute(std::string_view name) const;
  std::vector<double> floats_attribute(std::string_view name) const;
  std::vector<std::string> strings_attribute(std::string_view name) const;
  Tensor tensor_attribute(std::string_view name) const;
  Graph& graph_attribute(std::string_view name) const;

 private:
  const Node& node_;
};

/// What `Op::infer` reads and writes.
///
/// It claims only what holds whenever the node runs without an error, and leaves the rest unknown.
/// It throws an `Error` for a node that can never run. When shapes are static and the operands that
/// steer it are constant, it must refuse all that would take `Op::evaluate` out of bounds.
class Inference : public Call {
 public:
  /// `operands` stand in for the node's own; an omitted one is null.
  Inference(const Node& node, std::span<const Facts* const> operands, bool before_evaluation = false)
      : Call(node), operands_(operands), results_(node.results().size()), before_evaluation_(before_evaluation) {}

  /// These throw an `Error` for an omitted operand.
  const Facts& operand(size_t index) const;
  const Type& type(size_t index) const { return operand(index).type; }
  DType dtype(size_t index) const { return type(index).dtype; }
  const std::optional<Shape>& shape(size_t index) const { return type(index).shape; }

  /// The setters ignore a result that the node does not have.
  void set_type(size_t result, Type type);
  void set_tensor(size_t result, DType dtype, std::optional<Shape> shape) {
    set_type(result, Type::tensor(dtype, std::move(shape)));
  }
  void set_constant(size_t result, Tensor tensor);

  /// After the type. Dropped unless they meet the terms of `Facts::elements`; an element that may
  /// not fit the dtype becomes unknown.
  void set_elements(size_t result, std::vector<Dim> elements);

  /// The operands are the data of one run, so nothing may be concluded about the node's bodies.
  bool before_evaluation() const { return before_evaluation_; }

  std::vector<Facts>& results() { return results_; }

 private:
  std::span<const Facts* const> operands_;
  std::vector<Facts> results_;
  bool before_evaluation_;
};

/// Presents the node and infers its results and bodies anew. Unknown sizes become fresh symbols.
/// A node that is opaque or can never run gets results of their declared dtypes alone.
/// Returns the reason why it can never run, if so.
std::optional<std::string> infer(Node& node);

/// Infers the node again, and adds what is new to what was known. Returns whether anything was.
bool infer_further(Node& node);

/// Gives the unknown sizes of the graph's inputs fresh symbols.
void infer_inputs(Graph& graph);

/// Infers a sorted graph from the types of its inputs.
void infer(Graph& graph);

/// Whether inference knows nothing about this node's operator.
bool stops_inference(const Node& node);

}  // namespace regraft
