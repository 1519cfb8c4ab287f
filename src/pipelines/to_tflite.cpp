#include "pipelines/to_tflite.h"

#include <algorithm>

#include "engine/decision_tree.h"
#include "pipelines/conversion_steps.h"
#include "pipelines/optimize.h"
#include "pipelines/refusal.h"
#include "support/error.h"
#include "support/text.h"

namespace regraft {
namespace {

using Rules = std::vector<const Rule*>;

struct ModeEntry {
  std::string_view name;

  /// Of the rule that marks what is outside the mode's allow-list.
  std::string_view tag = {};
  std::string_view allow_list = {};
};

/// In the order of `FlexMode`.
constexpr ModeEntry kModes[] = {
    {"builtin"},
    {"never"},
    {"quantizable", "quantizable", "DEFAULT"},
    {"legacy-integer", "legacy_integer", "LEGACY_INTEGER"},
};

/// They decode a WAV file and compute its features, which a device does outside the model.
constexpr std::string_view kAudioFrontEnd[] = {"DecodeWav", "AudioSpectrogram", "Mfcc"};

Rules rules_of(RuleSet& set, std::initializer_list<const char*> packs) {
  Rules rules;
  for (const char* pack : packs) std::ranges::copy(set.load(pack).rules, std::back_inserter(rules));
  return rules;
}

std::vector<Stage> marking_stages(RuleSet& set, const ModeEntry& mode) {
  std::vector<Stage> stages{{.rules = rules_of(set, {"tflite-prepare"}), .folds_constants = true}};
  if (mode.tag.empty()) return stages;
  stages.push_back({rules_of(set, {"tflite-allow-lists"})});
  std::erase_if(stages.back().rules, [&mode](const Rule* rule) { return !rule->has_tag(mode.tag); });
  return stages;
}

bool is_outside_allow_list(const Node& node) { return std::ranges::count(node.marks, "flex") > 0; }

/// Keeps all rules off the nodes that are outside the allow-list. Returns the values to release afterwards.
std::vector<Value*> protect_marked(const Model& model) {
  std::vector<Value*> values;
  for (const Node& node : model.graph()) {
    if (!is_outside_allow_list(node)) continue;
    for (Value* result : node.results()) {
      if (result != nullptr && !std::exchange(result->is_protected, true)) values.push_back(result);
    }
  }
  return values;
}

/// The delegate runs a node by itself, on tensors: without state, functions, or other nodes to wait for.
bool can_be_flex(const Node& node) {
  const auto is_typed = [](const Value* value) {
    return value != nullptr && value->type.is_tensor() && value->type.dtype != DType::kUnknown;
  };
  const auto is_opaque = [](const Attribute& each) { return kind_of(each.value) == AttributeKind::kOpaque; };
  const Effect effect = node.op().effect;
  return (effect == Effect::kPure || effect == Effect::kRandom) && node.view == Node::View::kCurrent &&
         !node.has_control_edges() && std::ranges::all_of(node.results(), is_typed) &&
         std::ranges::none_of(node.attributes, is_opaque) && std::ranges::count(kAudioFrontEnd, node.op().name) == 0;
}

std::string flex_reason(Node& node, const ModeEntry& mode, const DecisionTree& tree, const Rules& lowerings) {
  if (is_outside_allow_list(node)) return fmt::format("it is outside the {} allow-list", mode.allow_list);
  if (node.op().name.starts_with("NonMaxSuppression")) return "the builtin picks other boxes where there are ties";
  std::string reason = why_not_lowered(node, tree, lowerings);
  return reason.empty() ? "TFLite has no builtin for it" : reason;
}

}  // namespace

FlexMode parse_flex_mode(std::string_view name) {
  const auto* mode = std::ranges::find(kModes, name, &ModeEntry::name);
  if (mode == std::end(kModes)) {
    fail("--flex takes builtin, never, quantizable or legacy-integer, and not '{}'", printable(name));
  }
  return static_cast<FlexMode>(mode - std::begin(kModes));
}

std::vector<FlexOperator> convert_to_tflite(Model& model, RuleSet& set, FlexMode mode, const RewriteOptions& options,
                                            RewriteReport& report) {
  const ModeEntry& entry = kModes[static_cast<size_t>(mode)];
  append(report, rewrite(model, marking_stages(set, entry), options));

  model.dialect = "tfl";
  const Rules lowerings =
      rules_of(set, {"tflite-lower-layers", "tflite-lower-math", "tflite-lower-movement", "tflite-lower-einsum"});
  const Stage stages[] = {
      {.rules = rules_of(set, {"tflite-recognize"}), .folds_constants = true, .removes_dead = true},
      {.rules = lowerings, .folds_constants = true, .merges_duplicates = true, .removes_dead = true},
  };
  // Until the last layer that shares some weights is lowered, they are there in both layouts.
  RewriteOptions roomier = options;
  roomier.fold_limit += 2 * model.file_size;
  const std::vector<Value*> kept = protect_marked(model);
  append(report, rewrite(model, stages, roomier));
  for (Value* value : kept) value->is_protected = false;

  const RuleChoice fusions{.files = {"tflite-layout", "tflite-fuse"}};
  append(report, optimize(model, optimize_stages(set, "tfl", fusions), options));

  const std::vector<Node*> left = nodes_of_domain(model, "tf");
  std::vector<Node*> refused = left;
  if (mode != FlexMode::kNever) std::erase_if(refused, [](const Node* node) { return can_be_flex(*node); });
  refuse_unconverted(model, refused, mode == FlexMode::kNever ? "TFLite builtins" : "TFLite", lowerings);
  const DecisionTree tree(lowerings);
  std::vector<FlexOperator> flex;
  flex.reserve(left.size());
  for (Node* node : left) flex.push_back({node, flex_reason(*node, entry, tree, lowerings)});
  if (!left.empty()) {
    model.warnings.push_back(
        fmt::format("the model has {}, so it needs a runtime with the Flex delegate, such as "
                    "TensorFlow 2.19's interpreter; LiteRT and TFLite Micro have none",
                    counted(left.size(), "Flex operator")));
  }
  return flex;
}

}  // namespace regraft
