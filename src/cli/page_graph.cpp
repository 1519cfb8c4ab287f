#include "cli/page_graph.h"

#include "support/text.h"

namespace regraft::cli {

Json page_graph(const diff::FlatGraph& graph) {
  Json vertices = Json::array();
  for (const diff::Vertex& vertex : graph) {
    Json results = Json::array();
    for (const std::string_view result : vertex.results) results.push(printable(result));
    Json details = Json::object();
    for (const diff::Detail& detail : vertex.details) details.set(printable(detail.key), detail.text);
    Json operands = Json::array();
    for (const diff::Edge& edge : vertex.operands) operands.push(edge.vertex);
    Json json = Json::object({{"op", printable(vertex.op)},
                              {"name", printable(vertex.name)},
                              {"type", printable(vertex.type)},
                              {"inside", printable(vertex.inside)},
                              {"is_node", vertex.is_operator()}});
    json.set("results", std::move(results));
    json.set("details", std::move(details));
    json.set("operands", std::move(operands));
    vertices.push(std::move(json));
  }
  return vertices;
}

}  // namespace regraft::cli
