#pragma once

#include <span>

#include "engine/folder.h"
#include "engine/worklist.h"

namespace regraft {

/// The one way in which the engine changes a graph. It keeps the names of outputs, removes what an
/// edit leaves dead, and tells the worklist and the folder.
class Editor {
 public:
  Editor(Worklist& worklist, Folder& folder) : worklist_(worklist), folder_(folder) {}

  struct Replacement {
    Value* old;
    Value* with;
  };

  /// Inserts `nodes`, which are detached and inferred, before `position`, and moves the uses of each
  /// old value to its replacement. Uses by the new nodes themselves stay.
  void replace(std::span<const Replacement> replacements, std::span<Node* const> nodes = {}, Node* position = nullptr);

  /// Erases the node if nothing needs it, and so on up the graph. Returns whether it did.
  bool erase_if_dead(Node& node);

  /// The same for a value that may have lost its last use.
  void release(Value& value);

  /// Replaces `node` by the contents of one of its bodies.
  void inline_body(Node& node, Graph& body);

  /// Whether replacing `old` by `with` takes an identity node to keep an output's name.
  static bool needs_identity(const Value& old, const Value& with);

 private:
  void redirect(Value& old, Value& with);
  void rename_output(Value& old, Value& with);
  void insert(Node& position, Node& node);
  void account_for(const Value* value);
  void erase(Node& node);
  void release_pending();

  Worklist& worklist_;
  Folder& folder_;
  std::vector<Value*> pending_;
};

/// Whether a rule or a fold made `value`, and the graph does not hold it yet.
bool is_detached(const Value& value);

}  // namespace regraft
