#include "pipelines/rescues.h"

#include <algorithm>

#include "dialects/tflite/tflite.h"
#include "dialects/tflite/work.h"
#include "pipelines/legalize.h"
#include "support/error.h"
#include "support/text.h"

namespace regraft {
namespace {

constexpr TargetCompiler kCompilers[] = {{"ethos-u55", tfl::kDomain, "Vela", "vela", "vela-rescues"}};

bool is_rescue(const Rule* rule) { return rule != nullptr && rule->has_tag("rescue"); }

Dim bytes_written(const Node& node) {
  Dim bytes = 0;
  for (const Value* result : node.results()) {
    if (result == nullptr || !result->type.shape || node.op().has(Op::kReshapes)) continue;
    bytes = bytes + element_count(*result->type.shape) * ((bit_width(result->type.dtype) + 7) / 8);
  }
  return bytes;
}

/// 0 where the shapes do not tell.
int64_t growth(const JournalEntry& entry, Dim (*measure)(const Node&)) {
  Dim total = 0;
  for (const Node* node : entry.new_nodes) total = total + measure(*node);
  for (const Node* node : entry.old_nodes) total = total - measure(*node);
  return total.is_static() ? total.value() : 0;
}

}  // namespace

const TargetCompiler* compiler_of(std::string_view target) {
  const auto* found = std::ranges::find(kCompilers, target, &TargetCompiler::target);
  return found != std::end(kCompilers) ? found : nullptr;
}

std::vector<const Rule*> rescues_for(RuleSet& set, const std::string& target, std::string_view dialect) {
  const TargetCompiler* compiler = compiler_of(target);
  if (compiler != nullptr && compiler->dialect != dialect) {
    fail("the target {} takes models of the dialect {}, and this one is {}", target, compiler->dialect, dialect);
  }
  std::vector<const Rule*> rules = set.load(compiler != nullptr ? std::string(compiler->rescues) : target).rules;
  std::erase_if(rules, std::not_fn(is_rescue));
  if (rules.empty()) {
    fail("{}: the target has no rules for optimize\nhelp: tag them, as in 'rule name [rescue]: ...'",
         printable(target));
  }
  return rules;
}

void prepare_for_rescues(Model& model) {
  std::vector<const Value*> open;
  std::ranges::copy_if(model.graph().inputs(), std::back_inserter(open),
                       [](const Value* input) { return !input->type.extents(); });
  fix_shapes_for_targets(model);
  for (const Value* input : open) {
    if (!input->type.extents()) continue;
    model.warnings.push_back(fmt::format("the target needs static shapes, so the input '{}' is now {}",
                                         printable(input->name), to_string(*input->type.shape)));
  }
}

std::vector<AddedWork> added_work(const RewriteReport& report) {
  std::vector<AddedWork> work;
  for (const JournalEntry& entry : report.journal) {
    if (!is_rescue(entry.rule)) continue;
    work.push_back({entry.name, entry.root, growth(entry, tfl::multiply_accumulates), growth(entry, bytes_written)});
  }
  return work;
}

}  // namespace regraft
