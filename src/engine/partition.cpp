#include "engine/partition.h"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "engine/contraction.h"
#include "ir/composite.h"
#include "ir/dialect.h"

namespace regraft {
namespace {

class Partitioner {
 public:
  Partitioner(Model& model, std::span<const Composite> claims)
      : model_(model),
        claims_(model.node_id_limit()),
        positions_(model.node_id_limit()),
        regions_(model.node_id_limit(), kNoRegion),
        readers_(model.value_id_limit(), kNoRegion) {
    for (const Function& function : model.functions) taken_.insert(function.op);
    for (const Composite& claim : claims) {
      for (const Node* node : claim.fragment.nodes) claims_[node->id()] = &claim.fragment;
    }
  }

  std::vector<Region> run() {
    for_each_host_graph(
        model_, [this](const Graph& graph) { group(graph); },
        [this](const Node& node) { return claims_[node.id()] != nullptr; });
    for (uint32_t region = 0; region < fragments_.size(); ++region) connect(region);
    return std::move(fragments_);
  }

 private:
  static constexpr uint32_t kNoRegion = UINT32_MAX;

  /// The nodes of the claim that has `node`, or else that node.
  std::span<Node* const> unit_of(Node* const& node) const {
    const Fragment* claim = claims_[node->id()];
    return claim != nullptr ? std::span(claim->nodes) : std::span(&node, 1);
  }

  uint32_t colour_of(const Node& node) {
    const Fragment* claim = claims_[node.id()];
    if (claim == nullptr && (!is_composite(node.callee) || node.find_attribute(kCompositeAttribute) == nullptr))
      return Dag::kNoColour;
    const std::string& target = (claim != nullptr ? *claim->op : node.op()).domain;
    const auto known = std::ranges::find(targets_, target);
    const auto colour = static_cast<uint32_t>(known - targets_.begin());
    if (known == targets_.end()) targets_.push_back(target);
    return colour;
  }

  void group(const Graph& graph) {
    Dag dag;
    std::vector<Node*> nodes;
    std::vector<Node*> dependencies;
    for (Node& node : graph) {
      if (unit_of(&node).back() != &node) continue;
      const auto vertex = static_cast<uint32_t>(nodes.size());
      dependencies.clear();
      for (const Node* member : unit_of(nodes.emplace_back(&node))) {
        positions_[member->id()] = vertex;
        member->add_dependencies(dependencies);
      }
      for (const Node* dependency : dependencies) {
        if (positions_[dependency->id()] != vertex) dag.sources.push_back(positions_[dependency->id()]);
      }
      dag.add_vertex(colour_of(node));
    }
    const std::vector<uint32_t> groups = contract(dag);
    std::vector<uint32_t> region_of_group(nodes.size(), kNoRegion);
    for (size_t i = 0; i < nodes.size(); ++i) {
      if (dag.colours[i] == Dag::kNoColour) continue;
      uint32_t& region = region_of_group[groups[i]];
      if (region == kNoRegion) region = add_region(targets_[dag.colours[i]]);
      for (const Node* member : unit_of(nodes[i])) regions_[member->id()] = region;
      fragments_[region].nodes.push_back(nodes[i]);
    }
  }

  uint32_t add_region(std::string_view target) {
    const Op* op = nullptr;
    while (op == nullptr || taken_.contains(op)) op = &resolve_op(target, fmt::format("region_{}", next_number_++));
    fragments_.push_back({op, op->name, {{std::string(kTargetAttribute), std::string(target)}}});
    return static_cast<uint32_t>(fragments_.size() - 1);
  }

  void connect(uint32_t region) {
    Fragment& fragment = fragments_[region];
    const auto is_outside = [&](const Node* node) { return node == nullptr || regions_[node->id()] != region; };
    for (const Node* node : fragment.nodes) {
      const Fragment* claim = claims_[node->id()];
      for (Value* operand : claim != nullptr ? std::span(claim->inputs) : node->operands()) {
        if (operand != nullptr && is_outside(operand->producer()) &&
            std::exchange(readers_[operand->id()], region) != region) {
          fragment.inputs.push_back(operand);
        }
      }
      for (Value* result : node->results()) {
        if (result != nullptr && (result->is_protected || std::ranges::any_of(result->uses(), is_outside, &Use::node)))
          fragment.outputs.push_back(result);
      }
    }
    // A call needs a result even if nothing reads it.
    if (fragment.outputs.empty())
      std::ranges::remove_copy(fragment.nodes.back()->results(), std::back_inserter(fragment.outputs), nullptr);
  }

  Model& model_;
  std::vector<std::string_view> targets_;
  std::unordered_set<const Op*> taken_;
  uint64_t next_number_ = 0;
  std::vector<Fragment> fragments_;

  /// By id: a node's claim, its place in its graph, its region, and the last region that read a value.
  std::vector<const Fragment*> claims_;
  std::vector<uint32_t> positions_;
  std::vector<uint32_t> regions_;
  std::vector<uint32_t> readers_;
};

}  // namespace

std::vector<Region> outline_regions(Model& model) {
  std::vector<Region> regions = Partitioner(model, {}).run();
  outline(model, regions);
  return regions;
}

std::vector<Region> plan_regions(Model& model, std::span<const Composite> claims) {
  return Partitioner(model, claims).run();
}

}  // namespace regraft
