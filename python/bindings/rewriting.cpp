// Running the engine with rules whose replacements come from Python.
#include <algorithm>
#include <set>

#include "engine/editor.h"
#include "engine/matcher.h"
#include "host_rule.h"
#include "pipelines/convert.h"
#include "pipelines/optimize.h"
#include "pipelines/rescues.h"
#include "pipelines/shipped_packs.h"
#include "support/error.h"
#include "support/text.h"

namespace regraft::python {
namespace {

nb::list build(Builder& builder, const Op& op, const Function* function, const nb::list& operands,
               const nb::dict& attributes, size_t count) {
  builder.forget_effects();
  const Term terms = to_term(operands, builder.graph());
  return borrowed_list(
      builder.build(op, *terms.get<Term::List>(), to_attributes(op, attributes, builder.graph()), count, function));
}

/// Moves what `value` needs in front of `root`, or of the node around it. Fails if that is among them.
void hoist(const Value& value, Node& root) {
  Node* anchor = &root;
  while (&anchor->graph() != &value.graph()) anchor = anchor->graph().owner();
  std::vector<Node*> pending{value.producer()};
  std::set<Node*> seen;
  while (!pending.empty()) {
    Node* node = pending.back();
    pending.pop_back();
    if (node == anchor)
      fail("the replacement of {} reads '{}', which would make a cycle", describe(root), printable(value.name));
    if (anchor->precedes(*node) && seen.insert(node).second) node->add_dependencies(pending);
  }
  std::vector<Node*> late(seen.begin(), seen.end());
  std::ranges::sort(late, [](const Node* a, const Node* b) { return a != b && a->precedes(*b); });
  for (Node* node : late) anchor->graph().move_before(*anchor, *node);
}

/// A callback may return any value of the model, also one that a graph around the root's makes later.
void make_available(std::span<const Term> results, Node& root, Builder& builder) {
  builder.forget_effects();
  std::vector<Value*> pending;
  for (const Term& result : results) {
    if (result.value() != nullptr) pending.push_back(builder.to_value(result, DType::kUnknown));
  }
  if (!builder.failure().empty()) fail("{}", builder.failure());
  std::set<const Value*> seen;
  while (!pending.empty()) {
    const Value* value = pending.back();
    pending.pop_back();
    if (value == nullptr || value->producer() == nullptr || value->producer() == &root || !seen.insert(value).second)
      continue;
    const auto operands = value->producer()->operands();
    if (is_detached(*value)) {
      pending.insert(pending.end(), operands.begin(), operands.end());
    } else {
      hoist(*value, root);
    }
  }
}

/// How often each rule was applied, the roots that were rewritten, and (rule, node, reason, is_mistake) for declines.
nb::tuple summarize(const RewriteReport& report) {
  nb::dict counts;
  for (const auto& [name, count] : report.counts()) counts[from_text(name)] = count;
  nb::list declines;
  for (const auto& [name, decline] : report.declines) {
    if (decline.node->is_attached())
      declines.append(
          nb::make_tuple(from_text(name), describe(*decline.node), from_text(decline.reason), decline.is_mistake));
  }
  return nb::make_tuple(counts, list_of(report.journal, [](const JournalEntry& entry) { return entry.root->id(); }),
                        declines);
}

/// `pipeline` is "optimize", "rewrite" or "sweep". `replace` takes the position of one of `rules`, its match and the
/// builder, and returns a list of values and literals, which is empty to decline.
nb::tuple run_rules(Model& model, const std::string& pipeline, const nb::list& files, const nb::list& rules,
                    const nb::list& skip, const nb::bytes& target, const nb::callable& replace) {
  RuleChoice choice{.files = to_texts(files), .skip = to_texts(skip), .target = {target.c_str(), target.size()}};
  if (!choice.target.empty()) prepare_for_rescues(model);
  for (const HostRule* host : pointers_in<HostRule>(rules)) choice.rules.push_back(&host->rule());
  RewriteOptions options{.once = pipeline == "sweep"};
  options.replacer = [&](Match& match, Builder& builder) {
    const auto position = std::ranges::find(choice.rules, match.rule) - choice.rules.begin();
    const Term given = to_term(replace(position, Match(match), borrowed(&builder)), builder.graph());
    make_available(*given.get<Term::List>(), *match.roots[0]->producer(), builder);
    return *given.get<Term::List>();
  };
  RuleSet set(model.dialect, shipped_packs());
  if (pipeline == "optimize") return summarize(optimize(model, optimize_stages(set, model.dialect, choice), options));
  return summarize(rewrite(model, rewrite_stages(set, choice), options));
}

nb::tuple convert_model(Model& model, const std::string& dialect, const nb::list& files, const std::string& flex) {
  RuleSet set(model.dialect, shipped_packs());
  return summarize(convert(model, dialect, set, {.rules = {to_texts(files)}, .flex = parse_flex_mode(flex)}).rewrites);
}

}  // namespace

void bind_rewriting(nb::module_& module) {
  nb::class_<Builder>(module, "Builder")
      .def("build", build, nb::arg(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg())
      .def("graph", [](Builder& builder) { return borrowed(&builder.graph()); })
      .def("failure", &Builder::failure);
  module.def("run_rules", run_rules);
  module.def("convert", convert_model);
  module.def("remove_dead", [](Model& model) {
    const Stage stage{.removes_dead = true};
    rewrite(model, {&stage, 1});
  });
}

}  // namespace regraft::python
