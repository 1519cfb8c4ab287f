#include "ir/model.h"

namespace regraft {

Model::Model(std::string dialect_name) : dialect(std::move(dialect_name)), main_(&new_graph(nullptr)) {}

std::vector<Graph*> Model::outermost_graphs() const {
  std::vector<Graph*> graphs{main_};
  for (const Function& function : functions) graphs.push_back(function.body);
  return graphs;
}

int64_t Model::node_count() const {
  int64_t count = 0;
  for (const Graph* graph : outermost_graphs()) {
    graph->for_each_node([&count](const Node& node) { count += node.op().has(Op::kLiteral) ? 0 : 1; });
  }
  return count;
}

}  // namespace regraft
