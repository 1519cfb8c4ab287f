#include "dialects/tf/ops/semantics.h"

#include "dialects/tf/ops/layers.h"

namespace regraft::tf {
namespace {

using namespace common;

const Glossary& glossary() {
  static const Glossary kGlossary = [] {
    Meanings own = layer_meanings();
    for (const Meaning& meaning : plumbing_meanings()) own.push_back(meaning);
    return Glossary(&Meaning::tf, own);
  }();
  return kGlossary;
}

void compose(Composer& call) { glossary()[call.node().op().name].compose(call); }
void infer_operator(Inference& call) {
  infer_by([](Composer& steps) { compose(steps); }, call);
}
void evaluate_operator(Evaluation& call) {
  evaluate_by([](Composer& steps) { compose(steps); }, call);
}

bool steers(std::string_view name) {
  if (name.starts_with("Ref")) name.remove_prefix(3);
  return name == "Enter" || name == "Exit" || name == "Switch" || name == "Merge" || name == "NextIteration" ||
         name == "LoopCond" || name == "ControlTrigger";
}

}  // namespace

std::vector<Semantics> semantics() {
  std::vector<Semantics> all;
  for (const std::string_view name : glossary().names()) {
    const Meaning& meaning = glossary()[name];
    const bool evaluates = meaning.can_evaluate && (meaning.traits & Op::kReshapes) == 0;
    all.push_back({name, infer_operator, evaluates ? evaluate_operator : nullptr, meaning.traits});
  }
  return all;
}

Effect effect_of(std::string_view name, bool is_stateful) {
  const bool draws = name.starts_with("Random") || name.ends_with("TruncatedNormal") || name == "Multinomial";
  // TensorFlow runs only what an output needs, so even a stateful node may go once nothing waits for it.
  if (is_stateful) return draws && name.find("Queue") == std::string_view::npos ? Effect::kRandom : Effect::kUnknown;
  const bool is_open =
      name.starts_with("Placeholder") || name == "PartitionedCall" || name.ends_with("PyFuncStateless");
  return steers(name) || is_open ? Effect::kUnknown : Effect::kPure;
}

}  // namespace regraft::tf
