#pragma once

#include <deque>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "lang/rule.h"

namespace regraft {

struct Declaration;
struct Module;

/// A rule file that is part of the program.
struct Pack {
  std::string_view name;
  std::string_view text;
};

/// Loads rule files, and owns the rules. Loading throws one `Error` with all the mistakes that it found.
class RuleSet {
 public:
  /// `dialect` is for files that name none. `packs` must outlive the set.
  RuleSet(std::string dialect, std::span<const Pack> packs);
  RuleSet(const RuleSet&) = delete;
  RuleSet& operator=(const RuleSet&) = delete;
  ~RuleSet();

  /// For the files loaded after this, shipped packs aside. It hides a built-in function of that name, so that a new one
  /// breaks no program. `name` must outlive the set.
  void add_function(std::string_view name, size_t min_arguments, size_t max_arguments,
                    std::function<Term(Arguments)> body);

  /// What a file declares and imports, in order.
  struct Contents {
    std::vector<const Rule*> rules;
    std::vector<const Rule*> composites;
  };

  /// The pack of this name if there is one, and otherwise the file at this path.
  const Contents& load(const std::string& pack_or_path);
  const Contents& load(Source source);

  /// A rule without a name, and perhaps without a replacement. It sees the definitions of all that is loaded.
  const Rule& load_query(Source source);

  /// Diagnostics that do not stop a file from loading.
  const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  Module& module_at(const std::string& pack_or_path, const Module* importer);
  Module& compile(Source source, std::string key);
  void declare(Module& module, const Declaration& declaration);
  void define(Module& module, const Declaration& declaration);

  std::string dialect_;
  std::span<const Pack> packs_;
  std::deque<HostFunction> host_functions_;
  std::vector<std::unique_ptr<Module>> modules_;
  std::vector<std::string> warnings_;
};

}  // namespace regraft
