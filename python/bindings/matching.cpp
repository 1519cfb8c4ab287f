// Building patterns, and matching them.
#include <algorithm>

#include "engine/search.h"
#include "host_rule.h"
#include "ir/dialect.h"
#include "lang/rule_analysis.h"
#include "pipelines/shipped_packs.h"
#include "support/error.h"
#include "support/text.h"

namespace regraft::python {
namespace {

using Kind = Pattern::Kind;

constexpr std::pair<std::string_view, Kind> kKinds[] = {
    {"any", Kind::kAny},
    {"constant", Kind::kConstant},
    {"absent", Kind::kAbsent},
    {"operator", Kind::kOperator},
    {"bind", Kind::kBind},
    {"bind_operator", Kind::kBindOperator},
    {"alternatives", Kind::kAlternatives},
    {"call", Kind::kCall},
    {"variadic", Kind::kVariadic},
    {"result", Kind::kResult},
    {"dominates", Kind::kDominates},
    {"test", Kind::kTest},
};

/// Matches the rule on a detached node that reads `values`, since a root must have a producer.
bool match_tuple(const HostRule& host, Graph& graph, const nb::list& values, const nb::callable& accept) {
  Node& tuple = graph.make_node(resolve_op("regraft", "tuple"), pointers_in<Value>(values));
  const Folder folder(Folder::kDefaultLimit, graph.model().file_size);
  Builder builder(folder, nullptr);
  Evaluator evaluator(builder);
  return Matcher(builder, evaluator).match(host.rule(), tuple, [&](Match& match) {
    Match found = match;
    found.roots[0] = tuple.operand(0);
    std::erase_if(found.nodes, [&tuple](MatchedNode each) { return each.node == &tuple; });
    return nb::cast<bool>(accept(std::move(found)));
  });
}

}  // namespace

HostRule::HostRule(const std::string& name, nb::handle tags, const std::string& origin) : origin_(origin) {
  rule_.name = name;
  for (std::string& tag : to_texts(tags)) rule_.add_tag(std::move(tag));
  if (rule_.has(Rule::kAbstract)) fail("the rule {} cannot be abstract: it runs on real models", printable(name));
  rule_.location = locate(origin, name);
}

Location HostRule::locate(const std::string& origin, const std::string& text) {
  const Source& source = sources_.emplace_back(origin, text);
  return {&source, {0, static_cast<uint32_t>(source.text().size())}};
}

void HostRule::compile(const std::string& dialect, const std::string& text) {
  compiled_ = std::make_shared<RuleSet>(dialect, shipped_packs());
  rule_ = compiled_->load_query(Source(origin_, text));
}

size_t HostRule::add(const std::string& kind, const std::string& text, nb::handle detail) {
  const auto* known = std::ranges::find(kKinds, kind, &std::pair<std::string_view, Kind>::first);
  if (known == std::end(kKinds)) fail("no pattern is of the kind '{}'", kind);
  Pattern& part = parts_.emplace_back();
  part.kind = known->second;
  part.location = locate(origin_, text);
  if (detail.is_none()) return parts_.size() - 1;
  switch (part.kind) {
    case Kind::kOperator: part.op = nb::cast<const Op*>(detail); break;
    case Kind::kResult: part.index = nb::cast<int>(detail); break;
    case Kind::kCall: part.has_rest = nb::cast<bool>(detail); break;
    case Kind::kTest:
      part.test = [test = nb::borrow(detail)](Value& value) { return nb::cast<bool>(test(borrowed(&value))); };
      break;
    default: part.slot = nb::cast<Slot>(detail);
  }
  return parts_.size() - 1;
}

void HostRule::link(size_t part, const nb::list& children) {
  for (const nb::handle child : children) parts_.at(part).children.push_back(&parts_.at(nb::cast<size_t>(child)));
}

void HostRule::finish(size_t root, size_t slot_count) {
  rule_.roots = {&parts_.at(root)};
  rule_.slot_names.resize(slot_count);
  rule_.depth = depth_of(*rule_.roots[0]);
}

void bind_matching(nb::module_& module) {
  nb::class_<Match>(module, "Match")
      .def("root", [](Match& match) { return borrowed(match.roots[0]); })
      .def("frame", [](Match& match) { return list_of(match.frame, from_term); })
      .def("nodes", [](Match& match) { return borrowed_list(distinct_nodes(match.nodes)); });
  nb::class_<HostRule>(module, "Rule")
      .def(nb::init<const std::string&, nb::handle, const std::string&>())
      .def("compile", &HostRule::compile)
      .def("add", &HostRule::add, nb::arg(), nb::arg(), nb::arg().none())
      .def("link", &HostRule::link)
      .def("finish", &HostRule::finish)
      .def("slot_names", [](HostRule& host) { return list_of(host.rule().slot_names, from_text); })
      .def("match_tuple", match_tuple)
      .def("search",
           [](HostRule& host, Model& model) {
             return list_of(search(model, host.rule()), [](const Match& match) { return Match(match); });
           })
      .def("explain", [](HostRule& host, Node& node) {
        const Explanation found = explain(host.rule(), node);
        return found.matches ? nb::none() : from_text(found.reason);
      });
}

}  // namespace regraft::python
