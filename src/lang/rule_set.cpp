#include "lang/rule_set.h"

#include <algorithm>
#include <filesystem>

#include "ir/dialect.h"
#include "lang/compiler.h"
#include "lang/parser.h"
#include "lang/rule_analysis.h"
#include "support/error.h"
#include "support/text.h"

namespace regraft {
namespace {

constexpr size_t kMostErrors = 20;
constexpr int kDeepestImports = 100;

/// Comparing each rule with all earlier ones would take quadratic time.
constexpr size_t kRulesSearchedForHiding = 200;

void check_roots_connect(const Rule& rule, const Declaration& declaration, const Scope& scope) {
  std::vector<Slot> bound = value_slots(*rule.roots[0]);
  for (size_t i = 1; i < rule.roots.size(); ++i) {
    const std::vector<Slot> own = value_slots(*rule.roots[i]);
    if (std::ranges::find_first_of(own, bound) == own.end()) {
      scope.fail_at(declaration.patterns[i], "this root shares no value with the ones before it",
                    "use one name in both");
    }
    bound.insert(bound.end(), own.begin(), own.end());
  }
}

Rule& compile_rule(const Declaration& declaration, Module& module) {
  Rule& rule = module.rules.emplace_back();
  Scope scope(module, rule.slot_names);
  rule.name = declaration.name.text;
  rule.summary = declaration.summary;
  rule.location = scope.location(declaration.name);
  for (const Syntax& tag : declaration.tags) rule.add_tag(tag.text);
  for (const Syntax& pattern : declaration.patterns) {
    rule.depth = std::max(rule.depth, depth_of(*rule.roots.emplace_back(&compile_pattern(pattern, scope))));
  }
  if (rule.roots.size() > 1) check_roots_connect(rule, declaration, scope);
  rule.clauses = compile_clauses(declaration.clauses, scope);
  for (const Syntax& result : declaration.results) rule.results.push_back(compile_expression(result, scope));
  if (rule.roots.size() > 1 && !rule.results.empty() && rule.results.size() != rule.roots.size()) {
    scope.fail_at(declaration.results.back(),
                  fmt::format("the rule has {} roots, so it needs as many results", rule.roots.size()));
  }
  return rule;
}

void add_warnings(const Module& module, const Declaration& declaration, std::span<const Rule* const> rules,
                  std::vector<std::string>& warnings) {
  for (const Syntax& tag : declaration.tags) {
    const auto meant = closest(tag.text, Rule::kFlagTags);
    if (meant && *meant != tag.text && tag.text.size() > 5) {
      warnings.push_back(module.source.diagnostic(tag.span, "this tag is only a label",
                                                  did_you_mean(tag.text, Rule::kFlagTags), "warning"));
    }
  }
  const Rule& rule = *rules.back();
  for (const Rule* earlier : rules.first(std::min(rules.size() - 1, kRulesSearchedForHiding))) {
    if (!hides(*earlier, rule)) continue;
    warnings.push_back(module.source.diagnostic(
        rule.location.span,
        fmt::format("'{}' is hidden by '{}' ({}), which matches wherever it does", printable(rule.name),
                    printable(earlier->name), earlier->location.file_and_line()),
        "it is tried only where that one declines; put the more specific one first", "warning"));
    return;
  }
}

[[noreturn]] void fail_with_all(const std::vector<std::string>& errors) {
  std::string all;
  for (const std::string& error : errors) all += (all.empty() ? "" : "\n") + error;
  throw Error(all);
}

}  // namespace

RuleSet::RuleSet(std::string dialect, std::span<const Pack> packs) : dialect_(std::move(dialect)), packs_(packs) {}
RuleSet::~RuleSet() = default;

void RuleSet::add_function(std::string_view name, size_t min_arguments, size_t max_arguments,
                           std::function<Term(Arguments)> body) {
  host_functions_.push_back({{name, min_arguments, max_arguments, nullptr}, std::move(body)});
}

const RuleSet::Contents& RuleSet::load(const std::string& pack_or_path) {
  return module_at(pack_or_path, nullptr).contents;
}
const RuleSet::Contents& RuleSet::load(Source source) { return compile(std::move(source), "").contents; }

const Rule& RuleSet::load_query(Source source) {
  auto module = std::make_unique<Module>(std::move(source));
  module->dialect = dialect_;
  module->host_functions = &host_functions_;
  for (const auto& loaded : modules_) module->named.insert(loaded->named.begin(), loaded->named.end());
  module->declarations.push_back(parse_query(module->source));
  const Rule& rule = compile_rule(module->declarations[0], *module);
  modules_.push_back(std::move(module));
  return rule;
}

Module& RuleSet::module_at(const std::string& pack_or_path, const Module* importer) {
  namespace fs = std::filesystem;
  const auto pack = std::ranges::find(packs_, pack_or_path, &Pack::name);
  std::string key = pack_or_path;
  fs::path path;
  if (pack == packs_.end()) {
    path =
        importer == nullptr ? fs::path(pack_or_path) : fs::path(importer->source.name()).parent_path() / pack_or_path;
    std::error_code missing;
    key = fs::canonical(path, missing).string();
    if (missing && !path.has_extension()) {
      std::vector<std::string_view> names;
      for (const Pack& each : packs_) names.push_back(each.name);
      fail("'{}' is neither a file nor a shipped pack; {}", printable(pack_or_path),
           closest(pack_or_path, names) ? did_you_mean(pack_or_path, names) : "'regraft rules list' names the packs");
    }
  }
  for (const auto& module : modules_) {
    if (key.empty() || module->key != key) continue;
    if (!module->is_complete) fail("'{}' imports itself", printable(pack_or_path));
    return *module;
  }
  const auto is_loading = [](const auto& module) { return !module->is_complete && !module->key.empty(); };
  if (std::ranges::count_if(modules_, is_loading) > kDeepestImports) {
    fail("imports nest deeper than the limit of {}", kDeepestImports);
  }
  if (pack != packs_.end()) return compile(Source(pack_or_path, pack->text), key);
  return compile(Source(path.string(), MappedFile(path.string()).contents()), key);
}

Module& RuleSet::compile(Source source, std::string key) {
  Module& module = *modules_.emplace_back(std::make_unique<Module>(std::move(source)));
  module.key = std::move(key);
  module.dialect = dialect_;
  if (std::ranges::count(packs_, module.key, &Pack::name) == 0) module.host_functions = &host_functions_;
  std::vector<std::string> errors;
  module.declarations = parse_rule_file(module.source, errors);
  // Names are declared first, so that a rule may stand above the definitions that it uses.
  for (const auto step : {&RuleSet::declare, &RuleSet::define}) {
    // With a declaration missing, the rules that use it would be blamed too.
    if (step == &RuleSet::define && !errors.empty()) break;
    for (const Declaration& declaration : module.declarations) {
      try {
        if (errors.size() < kMostErrors) (this->*step)(module, declaration);
      } catch (const Error& error) {
        if (std::ranges::count(errors, error.what()) == 0) errors.emplace_back(error.what());
      }
    }
  }
  if (!errors.empty()) {
    module.key.clear();
    module.named.clear();
    fail_with_all(errors);
  }
  module.is_complete = true;
  return module;
}

void RuleSet::declare(Module& module, const Declaration& declaration) {
  const Syntax& name = declaration.name;
  if (declaration.kind == Declaration::Kind::kDialect) {
    if (find_dialect(name.text) == nullptr) {
      std::string known;
      for (const Dialect* dialect : dialects()) add_item(known, dialect->name());
      module.source.fail_at(name.span, fmt::format("there is no dialect '{}'", printable(name.text)),
                            "the dialects are: " + known);
    }
    if (&declaration != module.declarations.data())
      module.source.fail_at(name.span, "'dialect' must come first, and once");
    module.dialect = name.text;
  } else if (declaration.kind == Declaration::Kind::kImport) {
    try {
      const Module& imported = module_at(name.text, &module);
      module.named.insert(imported.named.begin(), imported.named.end());
    } catch (const Error& error) {
      fail("{}\n{}", module.source.diagnostic(name.span, "this import fails"), error.what());
    }
  } else if (declaration.kind != Declaration::Kind::kComposite) {
    const bool is_rule = declaration.kind == Declaration::Kind::kRule;
    const auto [earlier, added] = (is_rule ? module.rule_names : module.own_names).emplace(name.text, name.span);
    if (!added) {
      module.source.fail_at(name.span, fmt::format("'{}' is already defined, on line {}", printable(name.text),
                                                   module.source.line(earlier->second)));
    }
    if (!is_rule) module.named.insert_or_assign(name.text, Module::Named{&declaration, &module});
  }
}

void RuleSet::define(Module& module, const Declaration& declaration) {
  const bool is_shipped = std::ranges::count(packs_, module.key, &Pack::name) > 0;
  if (declaration.kind == Declaration::Kind::kImport) {
    const Contents& imported = module_at(declaration.name.text, &module).contents;
    append_new(module.contents.rules, imported.rules);
    append_new(module.contents.composites, imported.composites);
  } else if (declaration.kind == Declaration::Kind::kRule || declaration.kind == Declaration::Kind::kComposite) {
    auto& rules = declaration.kind == Declaration::Kind::kRule ? module.contents.rules : module.contents.composites;
    rules.push_back(&compile_rule(declaration, module));
    if (!is_shipped) add_warnings(module, declaration, rules, warnings_);
  } else if (!is_shipped && declaration.kind != Declaration::Kind::kDialect) {
    // What no rule uses yet is checked too, where that needs no arguments.
    std::vector<std::string_view> frame;
    Scope scope(module, frame);
    if (declaration.kind == Declaration::Kind::kDef) {
      compile_definition({&declaration, &module}, scope, declaration.name);
    } else if (declaration.parameters.empty()) {
      compile_pattern(declaration.patterns[0], scope);
    }
  }
}

}  // namespace regraft
