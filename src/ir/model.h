#pragma once

#include <deque>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "ir/graph.h"

namespace regraft {

/// An operator that the model defines by a graph.
struct Function {
  const Op* op = nullptr;

  /// Tells functions of one name apart.
  std::string_view overload;
  Graph* body = nullptr;

  /// The attributes that a call may set: those without a default, and those with one.
  std::vector<std::string_view> parameters;
  std::vector<Attribute> defaults;
};

/// What a format's reader leaves for its writer.
class FormatState {
 public:
  FormatState() = default;
  FormatState(const FormatState&) = delete;
  FormatState& operator=(const FormatState&) = delete;
  virtual ~FormatState() = default;
};

/// Owns a main graph, functions, and everything in them.
class Model {
 public:
  explicit Model(std::string dialect_name);
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;
  ~Model() = default;

  /// The dialect of unqualified operator names.
  std::string dialect;

  /// Where it was read from, for messages; empty if it was built in memory.
  std::string path;

  /// A function's body may call other functions, but never itself, however indirectly.
  std::deque<Function> functions;

  /// Null unless the model was read from a file whose `source` records it carries.
  std::shared_ptr<const FormatState> format_state;

  /// The size of the files that it was read from.
  uint64_t file_size = 0;

  /// Set once every value is inferred and what the file declared of inner values may be stale: a
  /// writer then records the inferred types.
  bool write_inferred_types = false;

  /// What the user should hear of from a reader, a pipeline or a writer; safe to print.
  std::vector<std::string> warnings;

  Graph& graph() const { return *main_; }

  /// The main graph, then each function's body.
  std::vector<Graph*> outermost_graphs() const;

  /// An empty graph, for a function or for an attribute of `owner`.
  Graph& new_graph(Node* owner) { return graphs_.emplace_back(*this, owner); }

  /// A copy of `text` that lives as long as the model.
  std::string_view keep(std::string text) { return texts_.emplace_back(std::move(text)); }

  /// Keeps alive what names and `source` records point into.
  void keep_alive(std::shared_ptr<const void> owner) { kept_.push_back(std::move(owner)); }

  /// One past the highest ids.
  size_t node_id_limit() const { return nodes_.size(); }
  size_t value_id_limit() const { return values_.size(); }

  /// Operators in all graphs. Those that only store a constant are not counted.
  int64_t node_count() const;

 private:
  friend class Graph;
  friend class Node;

  Node& new_node(Graph& graph, const Op& op) {
    return nodes_.emplace_back(graph, op, static_cast<uint32_t>(nodes_.size()));
  }
  Value& new_value(Graph& graph) { return values_.emplace_back(graph, static_cast<uint32_t>(values_.size())); }

  std::deque<Node> nodes_;
  std::deque<Value> values_;
  std::deque<Graph> graphs_;
  std::deque<std::string> texts_;
  std::vector<std::shared_ptr<const void>> kept_;
  Graph* main_;
};

}  // namespace regraft
