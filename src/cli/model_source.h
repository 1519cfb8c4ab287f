#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "check/interpreter.h"
#include "cli/command.h"
#include "pipelines/interface_edits.h"

namespace regraft::cli {

/// The model that a command works on, and the options that edit its interface.
class ModelSource {
 public:
  std::string path;
  InterfaceEdits edits;

  /// A command's own change to the interface, which comes after the edits and before any check.
  void (*prepare)(Model&) = nullptr;

  /// Whether the functions of a GraphDef take the place of their calls, before the edits.
  bool inlines_calls = false;

  /// IN, --input-shape, --outputs and --dim.
  void declare(Arguments& arguments);

  /// The same without IN.
  void declare_edits(Arguments& arguments);

  /// Loads the model and edits it. It lives to the end of the program, since taking it apart would only cost time.
  Model& load();

  /// After `load`: another copy of what it gave.
  std::unique_ptr<Model> load_again() const;

  /// After `load`: the operators that the file had.
  int64_t nodes_in_file() const { return nodes_in_file_; }

  /// After `load`: the arrays of an .npz file, without those for inputs that the edits removed. An array
  /// that has an input's name in the file gets its new one.
  NamedTensors inputs_from(const std::string& npz_path) const;

 private:
  Model* model_ = nullptr;
  int64_t nodes_in_file_ = 0;
  std::map<std::string_view, const Value*> inputs_in_file_;
  std::vector<std::string> removed_inputs_;
};

}  // namespace regraft::cli
