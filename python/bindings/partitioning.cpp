// Composites and regions.
#include <algorithm>

#include "engine/composites.h"
#include "engine/partition.h"
#include "host_rule.h"
#include "ir/dialect.h"
#include "pipelines/legalize.h"
#include "pipelines/shipped_packs.h"

namespace regraft::python {
namespace {

/// The rule of each composite, and (node, reason) for those left out.
nb::tuple summarize(const Composites& composites) {
  return nb::make_tuple(list_of(composites.found, [](const Composite& each) { return from_text(each.rule->name); }),
                        list_of(composites.left_out, [](const LeftOut& each) {
                          return nb::make_tuple(from_text(label(*each.node)), from_text(each.reason));
                        }));
}

/// `accept` takes the position of one of `hosts` and its match.
nb::tuple outline_matches(Model& model, const nb::list& hosts, const nb::dict& attributes, bool explains,
                          const nb::callable& accept) {
  std::vector<const Rule*> rules;
  for (const HostRule* host : pointers_in<HostRule>(hosts)) rules.push_back(&host->rule());
  const auto veto = [&](const Match& match) -> std::optional<std::string> {
    const auto position = std::ranges::find(rules, match.rule) - rules.begin();
    if (nb::cast<bool>(accept(position, Match(match)))) return std::nullopt;
    return "its check refused the match";
  };
  const Op& composite = resolve_op("composite", "pattern");
  return summarize(
      outline_composites(model, rules, {to_attributes(composite, attributes, model.graph()), veto, explains}));
}

Placement partition_whole(Model& model, RuleSet& set, const std::string& target) {
  return partition(model, set, target);
}

/// Runs a pipeline with the target of this name or path.
template <Placement (*pipeline)(Model&, RuleSet&, const std::string&)>
nb::tuple place(Model& model, nb::handle target) {
  RuleSet set(model.dialect, shipped_packs());
  return summarize(pipeline(model, set, to_bytes(target)).composites);
}

}  // namespace

void bind_partitioning(nb::module_& module) {
  module.def("outline_matches", outline_matches);
  module.def("partition", place<partition_whole>);
  module.def("legalize", place<legalize>);
  module.def("outline_regions", [](Model& model) { outline_regions(model); });
}

}  // namespace regraft::python
