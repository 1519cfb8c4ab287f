#include "cli/commands.h"
#include "pipelines/optimize.h"
#include "pipelines/shipped_packs.h"

namespace regraft::cli {
namespace {

std::string bracketed(const std::vector<std::string>& tags) {
  std::string text;
  for (const std::string& tag : tags) text += (text.empty() ? " [" : ", ") + tag;
  return text.empty() ? text : text + "]";
}

class RulesList final : public Command {
 public:
  void declare(Arguments& arguments) override {
    arguments.flag("--source", "Print the packs as they are written", source_);
    arguments.details("Any name, tag or pack listed here can follow --skip, and any pack --rules.");
    arguments.example("rules list");
  }

  Status run(Report& report) override {
    RuleSet set("onnx", shipped_packs());
    Json rules = Json::array();
    for (const Pack& pack : shipped_packs()) {
      if (source_) report.line("# ---- {} ----\n{}", pack.name, pack.text);
      const RuleSet::Contents& contents = set.load(std::string(pack.name));
      const bool is_default = is_default_pack(pack.name);
      std::vector<const Rule*> own = contents.rules;
      std::erase_if(own, [&pack](const Rule* rule) { return rule->location.source->name() != pack.name; });
      if (!source_ && !own.empty()) report.line("{}{}", pack.name, is_default ? "" : " (only with --rules)");
      if (!source_ && !contents.composites.empty()) report.line("{} (composites)", pack.name);
      for (const Rule* rule : own) {
        if (!source_) report.line("  {}{}", rule->name, bracketed(rule->tags));
        rules.push(Json::object({{"name", rule->name},
                                 {"pack", pack.name},
                                 {"default", is_default},
                                 {"tags", Json::array_of(rule->tags)},
                                 {"comment", rule->summary}}));
      }
    }
    if (!source_) report.line("built in");
    for (const std::string_view name : builtin::kAll) {
      if (!source_) report.line("  {}", name);
    }
    report.json.set("rules", std::move(rules));
    report.json.set("built_in", Json::array_of(builtin::kAll));
    return Status::kDone;
  }

 private:
  bool source_ = false;
};

}  // namespace

std::unique_ptr<Command> make_rules_list_command() { return std::make_unique<RulesList>(); }

}  // namespace regraft::cli
