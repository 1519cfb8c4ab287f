#include "dialects/tf/ops/semantics.h"

#include "dialects/tf/ops/layers.h"

namespace regraft::tf {
namespace {

using namespace meanings;

const Glossary& glossary() {
  static const Glossary kGlossary(&Meaning::tf, {layer_meanings(), plumbing_meanings()});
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

std::vector<Semantics> semantics() { return glossary().semantics(infer_operator, evaluate_operator); }

Effect effect_of(std::string_view name, bool is_stateful) {
  const bool draws = name.starts_with("Random") || name.ends_with("TruncatedNormal") || name == "Multinomial";
  // TensorFlow runs only what an output needs, so even a stateful node may go once nothing waits for it.
  if (is_stateful) return draws && name.find("Queue") == std::string_view::npos ? Effect::kRandom : Effect::kUnknown;
  const bool is_open =
      name.starts_with("Placeholder") || name == "PartitionedCall" || name.ends_with("PyFuncStateless");
  return steers(name) || is_open ? Effect::kUnknown : Effect::kPure;
}

}  // namespace regraft::tf
