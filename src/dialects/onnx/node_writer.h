#pragma once

#include <functional>

#include "dialects/onnx/tensor_writer.h"
#include "dialects/onnx/type_writer.h"

namespace regraft::onnx {

/// Adds nodes and attributes to a model's bytes.
class NodeWriter {
 public:
  using BodyWriter = std::function<void(Key, const Graph&)>;

  NodeWriter(Encoder& out, TensorWriter& tensors, TypeWriter& types, BodyWriter add_body)
      : out_(out), tensors_(tensors), types_(types), add_body_(std::move(add_body)) {}

  void add_node(Key key, const Node& node);

  /// `op` tells the kind of a reference; it may be null.
  void add_attributes(Key key, std::span<const Attribute> attributes, const Op* op);

 private:
  void add_attribute(const Attribute& attribute, const Op* op);

  /// Several attributes with one record are a list of graphs.
  void add_bodies_to_record(std::span<const Attribute> bodies);

  Encoder& out_;
  TensorWriter& tensors_;
  TypeWriter& types_;
  BodyWriter add_body_;
  std::vector<std::string_view> kept_fields_;
};

}  // namespace regraft::onnx
