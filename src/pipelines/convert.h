#pragma once

#include <string_view>
#include <vector>

#include "pipelines/optimize.h"
#include "pipelines/to_tflite.h"

namespace regraft {

struct ConvertOptions {
  /// A rule that matches an operator of the model's dialect runs before the conversion, and any other after it.
  RuleChoice rules;
  RewriteOptions engine;

  /// For a conversion to TFLite.
  FlexMode flex = FlexMode::kBuiltin;
};

struct ConvertReport {
  RewriteReport rewrites;

  /// The rules that the options chose.
  std::vector<const Rule*> given;
  std::vector<FlexOperator> flex = {};
};

/// Makes the model one of `dialect`, with the same inputs and outputs. If it is one already, only the chosen rules run.
/// The rules go into `set`. Throws an `Error` that lists all that cannot be converted; the model is then of no use.
ConvertReport convert(Model& model, std::string_view dialect, RuleSet& set, const ConvertOptions& options);

}  // namespace regraft
