#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "check/comparison.h"
#include "support/error.h"
#include "support/function_ref.h"

namespace regraft {

/// A transformation under check. It must do the same each time that it runs.
struct Transformation {
  FunctionRef<void(Model&)> apply;

  /// A new copy of the original.
  FunctionRef<std::unique_ptr<Model>()> load_again;

  /// As `apply`, without a word to the user.
  FunctionRef<void(Model&)> apply_again;

  /// The model as it comes back from the output file.
  FunctionRef<std::unique_ptr<Model>(Model&)> saved_copy;

  /// Applied to a copy before it runs: inlines the calls that cannot be evaluated as they are.
  void (*inline_calls)(Model&) = [](Model&) {};
};

/// The first rewrite that was wrong.
struct Fault {
  struct NodeName {
    std::string name;
    std::string op;
  };

  /// Its place among all rewrites, from 1.
  int64_t number = 0;
  std::string rule;

  /// A rule file or a shipped pack; empty for a rewrite that no rule describes.
  std::string file;
  int line = 0;
  std::vector<NodeName> nodes;

  /// What it did to its own results. This and all other prose below is safe to print.
  std::string difference;

  /// As in "my.rules:12".
  std::string place() const;
};

struct Verdict {
  /// Nothing if the check passed.
  std::optional<std::string> difference = std::nullopt;
  std::optional<Fault> fault = std::nullopt;

  /// Where the difference arose, if in no rewrite.
  std::string other_cause = {};
  double largest_error = 0;

  /// Each set of inputs on which the whole model was compared, in words.
  std::vector<std::string> runs = {};

  /// The rewrites that replaced a value, and those of them that were compared on their own subgraphs.
  int64_t rewrites = 0;
  int64_t rewrites_alone = 0;
  std::vector<std::string> not_covered = {};
};

/// Nothing could be compared, although there were rewrites or other inputs might do.
class Uncheckable : public Error {
 public:
  using Error::Error;
};

/// Transforms `model` and compares its results before and after, on `inputs` or else on generated ones. A rewrite
/// that those runs do not reach is compared on its own subgraph. Throws `Uncheckable`.
Verdict check_transformation(Model& model, const Transformation& transformation,
                             const std::optional<NamedTensors>& inputs, double tolerance);

}  // namespace regraft
