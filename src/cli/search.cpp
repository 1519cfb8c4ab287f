#include "engine/search.h"

#include <algorithm>
#include <set>

#include "cli/commands.h"
#include "cli/model_source.h"
#include "cli/rewrite_report.h"
#include "pipelines/shipped_packs.h"
#include "support/error.h"
#include "support/text.h"

namespace regraft::cli {
namespace {

Json term_json(const Term& term) {
  if (const Value* value = term.value()) return value->name;
  if (const auto* text = term.get<std::string>()) return *text;
  if (const auto* holds = term.get<bool>()) return *holds;
  if (const auto* real = term.get<Term::Real>()) return real->value;
  if (const auto* integer = term.get<Term::Integer>(); integer != nullptr && integer->value.is_static())
    return integer->value.value();
  if (const auto* list = term.get<Term::List>()) {
    Json items = Json::array();
    for (const Term& item : *list) items.push(term_json(item));
    return items;
  }
  return term.is_none() || term.is_unknown() ? Json() : Json(to_string(term));
}

Json report_match(Report& report, const Match& match) {
  const Rule& rule = *match.rule;
  const Node& root = *match.roots[0]->producer();
  Json nodes = Json::array();
  Json bindings = Json::object();
  std::string others;
  std::string bound;
  for (const Node* node : distinct_nodes(match.nodes)) {
    nodes.push(label(*node));
    if (node != &root) others += (others.empty() ? "\n  with " : ", ") + describe(*node);
  }
  for (size_t slot = 0; slot < rule.slot_names.size(); ++slot) {
    if (rule.slot_names[slot].empty()) continue;
    bindings.set(rule.slot_names[slot], term_json(match.frame[slot]));
    bound += fmt::format("{}{} = {}", bound.empty() ? "\n  " : ", ", printable(rule.slot_names[slot]),
                         to_string(match.frame[slot]));
  }
  report.line("{}{}{}{}", describe(root), rule.name.empty() ? "" : ": " + printable(rule.name), others, bound);
  Json json =
      Json::object({{"node", label(root)}, {"op", operator_name(root)}, {"nodes", nodes}, {"bindings", bindings}});
  if (!rule.name.empty()) json.set("rule", rule.name);
  return json;
}

/// By its name or, failing that, by the name of one of its results.
Node& find_node(const Model& model, const std::string& name) {
  Node* found = nullptr;
  std::vector<std::string_view> names;
  for (const Graph* graph : model.outermost_graphs()) {
    graph->for_each_node([&](Node& node) {
      names.push_back(label(node));
      const bool makes_it = std::ranges::any_of(
          node.results(), [&](const Value* result) { return result != nullptr && result->name == name; });
      if (found == nullptr ? makes_it || node.name == name : node.name == name && found->name != name) found = &node;
    });
  }
  if (found != nullptr) return *found;
  fail("{}: no node or result is called '{}'{}", printable(model.path), printable(name),
       closest(name, names) ? "; " + did_you_mean(name, names) : "");
}

class Search final : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.positional("PATTERN", "A pattern with its conditions, a .rules file, or the name of a rule from --rules",
                         pattern_);
    source_.declare(arguments);
    arguments.option({"--rules", "R", "A rule file or a shipped pack whose names PATTERN may use; may be repeated"},
                     files_);
    arguments.option({"--why", "NODE", "Say why there is no match, or no rewrite, at this node or result"}, why_);
    arguments.details(
        "Lists one match for each root node. The exit status is 1 if there is none; with --why, none at NODE.");
    arguments.example("search 'Relu(Conv(x, w @ const, _?))' model.onnx");
    arguments.example("search 'Conv(_..., strides = s) where max(s) > 2' model.onnx --why stem/conv");
    arguments.example("search fuse_gelu model.onnx --rules activations --why /mlp/Mul_1");
  }

  Status run(Report& report) override {
    Model& model = source_.load();
    RuleSet set(model.dialect, shipped_packs());
    const std::vector<const Rule*> rules = rules_to_search(set);
    warn_of(set);
    prepare_for_matching(model);
    const Node* only = why_.empty() ? nullptr : &find_node(model, why_);
    Json matches = Json::array();
    std::set<const Node*> roots;
    for (const Rule* rule : rules) {
      for (const Match& match : search(model, *rule)) {
        const Node* root = match.roots[0]->producer();
        if ((only == nullptr || root == only) && roots.insert(root).second) matches.push(report_match(report, match));
      }
    }
    report.json.set("matches", std::move(matches));
    if (only != nullptr) {
      report_why(report, rules, find_node(model, why_));
    } else {
      report.line("{} match{}", roots.size(), roots.size() == 1 ? "" : "es");
    }
    return roots.empty() ? Status::kNo : Status::kDone;
  }

 private:
  std::vector<const Rule*> rules_to_search(RuleSet& set) const {
    std::vector<const Rule*> rules;
    const auto add = [&](const RuleSet::Contents& contents, bool all) {
      for (const auto* kind : {&contents.rules, &contents.composites}) {
        std::ranges::copy_if(*kind, std::back_inserter(rules),
                             [&](const Rule* rule) { return all || rule->name == pattern_; });
      }
    };
    for (const std::string& file : files_) add(set.load(file), false);
    if (pattern_.ends_with(".rules")) {
      add(set.load(pattern_), true);
    } else if (rules.empty()) {
      rules.push_back(&set.load_query(Source("PATTERN", pattern_)));
    }
    return rules;
  }

  static void report_why(Report& report, std::span<const Rule* const> rules, Node& node) {
    Json reasons = Json::array();
    for (const Rule* rule : rules) {
      const Explanation why = explain(*rule, node);
      const std::string subject = rule->name.empty() ? "The pattern" : printable(rule->name);
      if (!why.matches) {
        report.line("{} does not match at {}: {}", subject, describe(node), why.reason);
      } else if (!why.reason.empty()) {
        report.line("{} matches at {}, but is not applied: {}", subject, describe(node), why.reason);
      }
      reasons.push(Json::object(
          {{"rule", rule->name}, {"node", label(node)}, {"matches", why.matches}, {"reason", why.reason}}));
    }
    report.json.set("why", std::move(reasons));
  }

  std::string pattern_;
  ModelSource source_;
  std::vector<std::string> files_;
  std::string why_;
};

}  // namespace

std::unique_ptr<Command> make_search_command() { return std::make_unique<Search>(); }

}  // namespace regraft::cli
