#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "dialects/onnx/file_state.h"
#include "dialects/onnx/records.h"
#include "dialects/onnx/wire.h"
#include "support/text_map.h"

namespace regraft::onnx {

/// Fills a model's graphs from their records. It throws an `Error` that does not name the file, or a
/// `protozero::exception`.
class GraphReader {
 public:
  GraphReader(Model& model, FileState& state) : model_(model), state_(state) {}

  /// Comes before the main graph, whose values it may update and read.
  void read_training_info(std::string_view record);
  void read_main_graph(std::string_view record);
  void read_function_body(std::string_view record, Graph& body);

  /// For an attribute outside any node: graphs in it stay opaque.
  Attribute read_default_attribute(std::string_view record);

  /// Whether some node comes before one that it needs.
  bool saw_unsorted_node() const { return saw_unsorted_node_; }

 private:
  struct Scope;
  struct Parts;
  struct PendingBody {
    Node* node;
    size_t attribute;
    std::string_view record;
  };

  void read_graph(std::string_view record, Graph& graph, const Scope* outer);
  void read_initializers(const Parts& parts, Scope& scope);
  void read_nodes(const std::vector<std::string_view>& records, Scope& scope);
  Node& read_node(std::string_view record, Scope& scope, std::vector<std::string_view>& operand_names,
                  std::vector<PendingBody>& bodies);
  void read_citations(const Parts& parts, Scope& scope);
  void read_inner_declarations(const std::vector<std::string_view>& records, const Scope& scope);
  AttributeValue attribute_value(AttributeRecord& attribute, std::string_view record);
  Tensor read_tensor(const TensorRecord& record);
  void declare(Value& value, std::string_view record, std::string_view type_record);

  /// Checks the external data in a record that is kept as it is, and notes the names that its nodes read.
  void survey(Message message, std::string_view record, int depth = 0);

  Model& model_;
  FileState& state_;
  TextMap<std::shared_ptr<const Type>> types_;
  TextMap<bool> trained_;
  std::vector<std::string_view> surveyed_names_;
  std::vector<std::string_view> cited_by_training_;
  std::vector<std::string_view> result_names_;
  std::vector<std::string_view> attribute_records_;
  bool saw_unsorted_node_ = false;
};

}  // namespace regraft::onnx
