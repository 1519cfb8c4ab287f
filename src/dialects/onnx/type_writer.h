#pragma once

#include <string>
#include <unordered_map>

#include "dialects/common/encoder.h"
#include "dialects/onnx/file_state.h"
#include "dialects/onnx/wire.h"
#include "support/text_map.h"

namespace regraft::onnx {

/// Adds types and declarations to a model's bytes.
class TypeWriter {
 public:
  TypeWriter(const Model& model, Encoder& out) : model_(model), out_(out) {}

  void add_type(Key key, const Type& type);

  /// A ValueInfoProto for an input or output: what is declared or, failing that, what is known.
  void add_interface(Key key, const Value& value);

  /// A ValueInfoProto for an inner value, if there is anything to say.
  void add_inner(Key key, const Value& value, bool prefer_inferred);

 private:
  struct DimHash {
    size_t operator()(Dim dim) const { return dim.hash(); }
  };

  /// `type` is null where the record's own type is to be kept.
  void add_declaration(Key key, const Value& value, const Type* type);
  void add_declared(Key key, const Value& value);
  void add_dim(Dim dim);

  /// Empty for a size that is written as unknown.
  const std::string& name_of(Dim dim);
  void collect_declared_names();

  const Model& model_;
  Encoder& out_;
  std::unordered_map<Dim, std::string, DimHash> dim_names_;
  std::optional<TextMap<bool>> declared_names_;
};

}  // namespace regraft::onnx
