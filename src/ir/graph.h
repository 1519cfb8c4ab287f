#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "ir/op.h"
#include "support/function_ref.h"

// Nodes, values and graphs belong to their `Model` and keep their addresses until it ends, also once
// erased. Names and `source` records point into memory that the model keeps (see `Model::keep`).

namespace regraft {

class Graph;
class Model;
struct Function;

/// What is proven about a value. What a file merely declares is in `Value::declared`.
struct Facts {
  static constexpr int64_t kMostElements = 64;

  Type type;

  /// Null unless the value is a constant, however the file stores it.
  Tensor constant;

  /// The contents, row-major, of a computed integer or boolean tensor with a static shape and at
  /// most `kMostElements` elements. Some may be unknown.
  std::optional<std::vector<Dim>> elements;

  static Facts of(Tensor tensor) { return {tensor.type(), std::move(tensor), std::nullopt}; }

  /// `elements`, or the same read from a small integer or boolean constant.
  std::optional<std::vector<Dim>> contents() const;

  /// The contents if all are numbers. An integer constant may have any size.
  std::optional<std::vector<int64_t>> integers() const;
};

struct Use {
  Node* node;
  uint32_t operand;
};

/// A node's result, a graph's input, or a constant that no node produces.
class Value : public Facts {
 public:
  Value(Graph& graph, uint32_t id) : graph_(&graph), id_(id) {}

  /// Empty for a new value; `assign_names` makes names unique.
  std::string_view name;

  /// The type that the file claims, if any. Its dtype and quantization hold; its shape does for a model's inputs alone.
  std::shared_ptr<const Type> declared;

  /// The file's records of the declaration and of the constant or default.
  std::string_view declaration_source;
  std::string_view data_source;

  /// What an input is when the caller leaves it out. Such an input is no constant.
  Tensor default_value;

  /// No rewrite may replace, rename or remove it.
  bool is_protected = false;

  /// Dense within the model, for side tables.
  uint32_t id() const { return id_; }
  Graph& graph() const { return *graph_; }
  Node* producer() const { return producer_; }
  uint32_t result_index() const { return result_index_; }
  bool is_input() const { return is_input_; }
  bool is_erased() const { return erased_; }

  /// Every use, those by nested graphs and by `Graph::sink` among them.
  std::span<const Use> uses() const { return uses_; }

  /// Whether its own graph returns it, so that its name is part of an interface.
  bool is_output() const { return output_count_ > 0; }

  void replace_uses_with(Value& other);

 private:
  friend class Graph;
  friend class Node;

  Graph* graph_;
  Node* producer_ = nullptr;
  std::vector<Use> uses_;
  uint32_t id_;
  uint32_t result_index_ = 0;
  uint32_t output_count_ = 0;
  bool is_input_ = false;
  bool erased_ = false;
};

class Node {
 public:
  /// How far the node agrees with its `Op`, as `Dialect::present` found.
  enum class View : uint8_t {
    kOpaque,      ///< Nothing may be assumed: it is not inferred, evaluated or merged.
    kOldMeaning,  ///< Inference and evaluation go by `version`, and no pattern matches it.
    kCurrent,
  };

  Node(Graph& graph, const Op& op, uint32_t id) : graph_(&graph), op_(&op), id_(id) {}

  std::string_view name;
  std::vector<Attribute> attributes;

  /// The file's record of this node or, if `is_new`, of the node that it replaces, whose metadata it inherits.
  std::string_view source;
  bool is_new = false;

  View view = View::kOpaque;

  /// The version of the dialect that last changed this operator, as far as the graph's version knows.
  int32_t version = 0;

  /// The model's function that this node calls, if it does.
  const Function* callee = nullptr;

  /// Labels that rules put on the node. They do not reach a model file.
  std::vector<std::string_view> marks;

  const Op& op() const { return *op_; }
  uint32_t id() const { return id_; }
  Graph& graph() const { return *graph_; }

  /// An omitted operand or result is null.
  std::span<Value* const> operands() const { return operands_; }
  std::span<Value* const> results() const { return results_; }

  /// Null if omitted or past the end.
  Value* operand(size_t index) const { return index < operands_.size() ? operands_[index] : nullptr; }
  Value* result(size_t index = 0) const { return index < results_.size() ? results_[index] : nullptr; }

  /// Without the omitted ones at the end.
  size_t operand_count() const;

  void set_operand(size_t index, Value* value);
  void set_operands(std::span<Value* const> values);
  Value& add_result();
  void add_omitted_result() { results_.push_back(nullptr); }

  /// Nodes that must run first although none of their results is read.
  std::span<Node* const> control_inputs() const { return control_inputs_; }
  bool has_control_edges() const { return !control_inputs_.empty() || control_users_ > 0; }
  bool has_control_users() const { return control_users_ > 0; }
  void add_control_input(Node& node);
  void clear_control_inputs();

  /// The attribute as written, or null.
  const AttributeValue* find_attribute(std::string_view attribute) const;

  /// The attribute as written, or else its default.
  std::optional<AttributeValue> attribute(std::string_view attribute) const;
  void set_attribute(std::string_view attribute, AttributeValue value);
  void remove_attribute(std::string_view attribute);

  /// The graphs among its attributes.
  std::vector<Graph*> bodies() const;

  /// False while the node is still detached, and after it is erased.
  bool is_attached() const { return attached_; }
  Node* next() const { return next_; }

  /// After `Graph::sort`, no node has a lower rank than one of its graph that it depends on. A node
  /// that is inserted later takes the rank of the node after it.
  uint32_t rank() const { return rank_; }

  /// Whether it comes before `other` in their graph's list, which must have been sorted once.
  bool precedes(const Node& other) const;

  /// Appends the nodes of its graph that it, or anything nested in it, needs first.
  void add_dependencies(std::vector<Node*>& found) const;

 private:
  friend class Graph;
  friend class Value;

  void link(uint32_t operand);
  void unlink(uint32_t operand);

  Graph* graph_;
  const Op* op_;
  std::vector<Value*> operands_;
  std::vector<uint32_t> use_positions_;
  std::vector<Value*> results_;
  std::vector<Node*> control_inputs_;
  Node* previous_ = nullptr;
  Node* next_ = nullptr;
  uint32_t id_;
  uint32_t rank_ = 0;
  uint32_t control_users_ = 0;
  bool attached_ = false;
};

struct Opset {
  std::string_view domain;  ///< As in `Op::domain`.
  int64_t version = 0;
  std::string_view source = {};
};

/// A list of nodes: a model's main graph, a function's body, or a body in a node's attribute, which
/// may read the values of the graphs around it.
class Graph {
 public:
  /// Readers refuse bodies nested deeper than this, so that code may recurse over them.
  static constexpr int kDeepestNesting = 100;

  /// Tolerates no erasure of the current node; use `Node::next` for that.
  class Iterator {
   public:
    explicit Iterator(Node* node) : node_(node) {}
    Node& operator*() const { return *node_; }
    Iterator& operator++() {
      node_ = node_->next();
      return *this;
    }
    bool operator==(const Iterator&) const = default;

   private:
    Node* node_;
  };

  Graph(Model& model, Node* owner);
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;
  ~Graph() = default;

  std::string_view name;
  std::string_view source;

  /// Of the main graph and of a function's body; a nested body has those of its `outermost` graph.
  std::vector<Opset> opsets;

  Model& model() const { return *model_; }

  /// The node that has this graph as an attribute, or null.
  Node* owner() const { return owner_; }
  Graph& outermost();
  std::optional<int64_t> opset(std::string_view domain) const;

  /// The nodes, without the sink.
  Iterator begin() const { return Iterator(first_); }
  Iterator end() const { return Iterator(sink_); }

  /// A pseudo-node, last in the list, whose operands are the outputs.
  Node& sink() const { return *sink_; }
  std::span<Value* const> outputs() const { return sink_->operands(); }
  void add_output(Value& value) { sink_->set_operand(outputs().size(), &value); }

  std::span<Value* const> inputs() const { return inputs_; }
  Value& add_input(std::string_view input_name, Type type);
  void remove_input(Value& input);

  /// Turns an input that has a default into that constant.
  void freeze_input(Value& input);

  /// The constants that no node produces, in the order in which they were added.
  std::vector<Value*> constants() const;
  Value& add_constant(Tensor tensor);

  /// A constant that the graph lists only once an attached node uses it.
  Value& make_constant(Tensor tensor, std::shared_ptr<const Quantization> quantization = nullptr);

  /// Requires a constant without a producer or uses.
  void erase_constant(Value& constant);

  /// A detached node: it does not count as a user of its operands until it is inserted.
  Node& make_node(const Op& op, std::span<Value* const> operands, size_t result_count = 1);
  void insert_before(Node& position, Node& node);
  void move_before(Node& position, Node& node);
  void append(Node& node) { insert_before(*sink_, node); }

  /// Its results must have no uses left, or only by nodes that are erased next. The nodes of its bodies go too.
  void erase(Node& node);

  /// Moves the nodes and constants of `body`, which has no inputs, in front of `position`.
  void splice_before(Node& position, Graph& body);

  /// Orders the nodes here and in all bodies so that each follows what it depends on, moving as few
  /// as it can, and ranks them. Throws an `Error` that names a node on a cycle.
  void sort();

  /// Visits the nodes in order, each before the nodes of its bodies. `visit` may erase its node.
  void for_each_node(FunctionRef<void(Node&)> visit) const;

 private:
  friend class Node;

  void link_before(Node& position, Node& node);
  void unlink(Node& node);
  void list_constant(Value& constant);

  Model* model_;
  Node* owner_;
  Node* sink_;
  Node* first_;
  std::vector<Value*> inputs_;
  std::vector<Value*> constants_;
};

/// Whether it is a constant as a file holds one, and no result of folding or an input.
bool is_stored_constant(const Value& value);

/// Its operator's name, with the domain unless that is the model's dialect.
std::string operator_name(const Node& node);

/// The node's name or, if it has none, that of its first result.
std::string_view label(const Node& node);

/// As in "Conv 'stem/conv'", safe to print.
std::string describe(const Node& node);

}  // namespace regraft
