#pragma once

#include <unordered_map>
#include <vector>

#include "ir/model.h"
#include "ir/text/term_reader.h"

namespace regraft::text {

/// Completes a model with what a text may mention before it defines it: the values and nodes that
/// names stand for, the functions that nodes call, and the dtypes of literal operands.
class Linker {
 public:
  Linker(const Source& source, const TermReader& terms, Model& model) : source_(source), terms_(terms), model_(model) {}

  /// A graph's names are visible in it and in its bodies.
  void open_scope() { scopes_.emplace_back(); }
  void close_scope();

  /// Names must live as long as the model.
  void define(std::string_view name, Span span, Value& value);
  void define_node(std::string_view name, Node& node);
  void use(std::string_view name, Span span, Node& node, size_t operand);
  void use_node(std::string_view name, Span span, Node& node);
  void use_literal(Literal literal, Node& node, size_t operand);

  /// `quoted` admits an operator that its dialect lacks.
  void add_call(Node& node, Span span, std::string_view overload, bool quoted);
  void add_function(Function function, Span span);

  /// Resolves calls, then sorts and infers all graphs.
  void finish();

 private:
  struct Reference {
    std::string_view name;
    Span span;
    Node* node;
    size_t operand = 0;
  };
  struct Scope {
    std::unordered_map<std::string_view, Value*> values;
    std::unordered_map<std::string_view, Node*> nodes;  ///< Null for a name that several have.
    std::vector<Reference> value_references;
    std::vector<Reference> node_references;
  };
  struct CallSite {
    Node* node;
    Span span;
    std::string_view overload;
    bool quoted;
  };
  struct LiteralOperand {
    Literal literal;
    size_t index;
  };

  void resolve_calls();
  void refuse_recursion() const;
  void add_literals(Node& node);
  void infer_with_literals(Graph& graph);

  const Source& source_;
  const TermReader& terms_;
  Model& model_;
  std::vector<Scope> scopes_;
  std::vector<std::string_view> value_names_;
  std::vector<CallSite> calls_;
  std::vector<Span> function_spans_;
  std::unordered_map<const Node*, std::vector<LiteralOperand>> literals_;
};

}  // namespace regraft::text
