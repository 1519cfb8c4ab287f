#pragma once

#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "engine/composites.h"

namespace regraft {

/// Tells why a target's composites left a node out.
class Coverage {
 public:
  Coverage(std::span<const Rule* const> rules, Matcher& matcher) : rules_(rules), matcher_(matcher) {}

  /// Records that `rule` matched these nodes and could not claim them. A lowering's reason counts as a condition's.
  void note_refusal(const Rule& rule, std::span<Node* const> nodes, const std::string& reason, bool of_lowering);

  /// Requires that all claims in the node's graph are made.
  LeftOut explain(Node& node);

 private:
  /// A weightier kind is told first; within one, the attempt that matched more nodes.
  enum class Kind : uint8_t { kNone, kOnlyInside, kFailedTest, kRefused, kStated };

  struct Finding {
    Kind kind = Kind::kNone;
    int progress = 0;
    const Rule* rule = nullptr;
    std::string reason;
  };

  /// The rules that have an operator at their root, and those that have it further in.
  struct Roles {
    std::vector<const Rule*> at_root;
    std::vector<const Rule*> inside;
  };

  const Roles& roles_of(const Op& op);
  Finding attempt(const Rule& rule, Node& root);
  Finding attempt_around(const Rule& rule, Node& node);
  static void keep_better(Finding& best, Finding other);

  std::span<const Rule* const> rules_;
  Matcher& matcher_;
  std::unordered_map<const Op*, Roles> roles_;
  std::unordered_map<const Node*, Finding> refusals_;

  /// Copies of the rules without their conditions.
  std::unordered_map<const Rule*, Rule> shapes_;
};

}  // namespace regraft
