#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "dialects/tf/record_reader.h"
#include "ir/model.h"
#include "support/text_map.h"

namespace regraft::tf {

/// The names under which a graph's nodes, inputs and constants go into a GraphDef, where a value has no name
/// but its node's. Inputs, outputs and protected values choose first.
class NodeNames {
 public:
  /// An Identity that gives a value its name, where the value's node cannot.
  struct Alias {
    std::string_view name;
    const Value* value;
  };

  /// Warns of an input or an output whose name no node can have.
  explicit NodeNames(Model& model);

  std::string_view of(const Node& node) const { return of_nodes_[node.id()]; }
  Endpoint of(const Value& value) const;
  const std::vector<Alias>& aliases() const { return aliases_; }

  bool is_taken(std::string_view name) const { return taken_.find(name) != nullptr; }
  bool is_input(std::string_view name) const { return inputs_.find(name) != nullptr; }

  /// Takes `wanted`, or else a valid name like it.
  std::string_view take(std::string_view wanted);

 private:
  std::string_view& slot_of(const Value& value);
  void name_interface(const Value& value);

  Model& model_;
  std::vector<std::string_view> of_nodes_;
  std::vector<std::string_view> of_values_;
  std::vector<Alias> aliases_;

  /// With the last suffix that each was given.
  TextMap<uint32_t> taken_;
  TextMap<bool> inputs_;
};

}  // namespace regraft::tf
