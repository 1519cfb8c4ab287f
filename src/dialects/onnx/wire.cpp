#include "dialects/onnx/wire.h"

#include "dialects/onnx/schema.h"

namespace regraft::onnx {
namespace {

struct Nesting {
  Message outer;
  Key key;
  Message inner;
};

constexpr Nesting kNestings[] = {
    {Message::kTraining, training_proto::kInitialization, Message::kGraph},
    {Message::kTraining, training_proto::kAlgorithm, Message::kGraph},
    {Message::kGraph, graph_proto::kNode, Message::kNode},
    {Message::kGraph, graph_proto::kInitializer, Message::kTensor},
    {Message::kGraph, graph_proto::kSparseInitializer, Message::kSparseTensor},
    {Message::kNode, node_proto::kAttribute, Message::kAttribute},
    {Message::kAttribute, attribute_proto::kTensor, Message::kTensor},
    {Message::kAttribute, attribute_proto::kTensors, Message::kTensor},
    {Message::kAttribute, attribute_proto::kGraph, Message::kGraph},
    {Message::kAttribute, attribute_proto::kGraphs, Message::kGraph},
    {Message::kAttribute, attribute_proto::kSparseTensor, Message::kSparseTensor},
    {Message::kAttribute, attribute_proto::kSparseTensors, Message::kSparseTensor},
    {Message::kSparseTensor, sparse_proto::kValues, Message::kTensor},
    {Message::kSparseTensor, sparse_proto::kIndices, Message::kTensor},
};

/// A file's domain "onnx" is a custom one, which must not pass for the dialect.
constexpr std::string_view kNamesake = "onnx (custom)";

}  // namespace

std::optional<Message> nested_message(Message outer, Key key) {
  for (const Nesting& nesting : kNestings) {
    if (nesting.outer == outer && nesting.key == key) return nesting.inner;
  }
  return std::nullopt;
}

std::string_view domain_in_ir(std::string_view in_file) {
  if (in_file.empty() || in_file == "ai.onnx") return kDomain;
  return in_file == kDomain ? kNamesake : in_file;
}

std::string_view domain_in_file(std::string_view in_ir) {
  if (in_ir == kDomain) return "";
  return in_ir == kNamesake ? kDomain : in_ir;
}

}  // namespace regraft::onnx
