#include "fuse/fusion.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "fuse/access_analysis.h"
#include "fuse/dialect.h"
#include "fuse/gain.h"

namespace regraft::fuse {
namespace {

bool is_product(const Node& node) {
  return node.op().domain == "onnx" && (node.op().name == "MatMul" || node.op().name == "Gemm") &&
         node.result() != nullptr;
}

std::optional<std::string> why_unfit(const Node& product) {
  const Type& type = product.result()->type;
  if (product.view != Node::View::kCurrent) return "it is not valid";
  if (type.dtype != DType::kF32) return fmt::format("its dtype is {}, and only f32 is fused", to_string(type.dtype));
  if (!type.shape) return "the rank of a factor is not known; try --input-shape";
  if (product.operand(0)->type.rank() < 2 || product.operand(1)->type.rank() < 2) return "a factor is a vector";
  return std::nullopt;
}

Access access_of(const Value& operand, size_t rank) {
  const Shape shape = operand.type.shape.value_or(Shape());
  Access access{operand.name, "", std::vector<Dim>(rank, 0)};
  Dim stride = 1;
  for (int64_t axis = -1; axis >= -std::ssize(shape); stride = stride * shape.end()[axis--]) {
    if (!shape.end()[axis].is(1)) access.strides.end()[axis] = stride;
  }
  const auto varies = [](Dim each) { return !each.is(0); };
  const bool by_column = varies(access.strides.back());
  const bool by_row = varies(access.strides.end()[-2]);
  const bool by_batch = std::any_of(access.strides.begin(), access.strides.end() - 2, varies);
  access.kind = by_row && by_column ? "full"
                : by_row            ? "row"
                : by_batch          ? "per batch"
                : by_column         ? "column"
                                    : "scalar";
  return access;
}

class Fuser {
 public:
  Fuser(const FusionOptions& options, FusionReport& report) : options_(options), report_(report) {}

  /// Returns why it did not.
  std::optional<std::string> fuse(Node& product) {
    if (std::optional<std::string> reason = why_unfit(product)) return reason;
    Fused fused;
    Region& region = fused.region = candidate_region(product, fused.stops);
    const RegionCopy copy(region, options_.lowering);
    for (const std::string_view rule : keep_fusible(region, copy, options_.analysis, fused.stops))
      ++report_.applied[rule];
    const std::vector<Value*> outputs = region.empty() ? std::vector<Value*>() : float_outputs(fused, copy);
    keep_direct_stops(fused, product);
    const Epilogue epilogue = epilogue_of(copy, outputs);
    if (epilogue.program.steps.empty() || (region.size() == 1 && !options_.all)) {
      if (fused.stops.empty()) return "no element-wise operator follows it";
      return fmt::format("{} {}", describe(*fused.stops[0].node), fused.stops[0].reason);
    }
    if (std::optional<std::string> reason = options_.all ? std::nullopt : why_no_gain(product, epilogue))
      return "fusing gains nothing, as " + *reason;
    fused.program = to_string(epilogue.program);
    for (const Value* operand : epilogue.operands)
      fused.operands.push_back(access_of(*operand, *copy.product().type.rank()));
    replace_region(region, outputs, build(product, copy, epilogue));
    report_.fused.push_back(std::move(fused));
    return std::nullopt;
  }

 private:
  /// Shrinks the region until all that leaves it is f32, and is written once.
  static std::vector<Value*> float_outputs(Fused& fused, const RegionCopy& copy) {
    for (;;) {
      std::vector<Value*> outputs = outputs_of(fused.region);
      std::set<const Value*> written;
      const auto is_new_float = [&](const Value* output) {
        const Value& value = copy.value_of(*output->producer());
        return value.type.dtype == DType::kF32 && written.insert(&value).second;
      };
      const auto other = std::ranges::find_if_not(outputs, is_new_float);
      if (other == outputs.end()) return outputs;
      const bool repeats = written.contains(&copy.value_of(*(*other)->producer()));
      fused.stops.push_back({(*other)->producer(), repeats ? "only repeats a result"
                                                           : "gives a result that is not f32 and is needed outside"});
      remove_from(fused.region, *(*other)->producer());
    }
  }

  static void keep_direct_stops(Fused& fused, const Node& product) {
    const auto is_inside = [&fused](const Value* value) {
      return value != nullptr && std::ranges::count(fused.region, value->producer()) > 0;
    };
    std::erase_if(fused.stops, [&](const Declined& stop) {
      return stop.node != &product && std::ranges::none_of(stop.node->operands(), is_inside);
    });
  }

  /// The fused node, after the casts that it needs.
  static std::vector<Node*> build(const Node& product, const RegionCopy& copy, const Epilogue& epilogue) {
    Graph& graph = product.graph();
    std::vector<Node*> nodes;
    std::vector<Value*> operands = {product.operand(0), product.operand(1)};
    for (const Value* operand : epilogue.operands) {
      Value* original = copy.original(*operand);
      operands.push_back(original != nullptr ? original : &graph.make_constant(operand->constant));
      if (operand->type.dtype == DType::kF32) continue;
      nodes.push_back(&graph.make_node(resolve_op("onnx", "Cast"), {&operands.back(), 1}));
      nodes.back()->set_attribute("to", static_cast<int64_t>(DType::kF32));
      operands.back() = nodes.back()->result();
    }
    Node& fused = *nodes.emplace_back(&graph.make_node(fused_op(), operands, epilogue.program.results.size()));
    fused.name = product.name;
    fused.source = product.source;
    fused.set_attribute(kProgramAttribute, to_string(epilogue.program));
    fused.set_attribute(kVersionAttribute, kProgramVersion);
    for (const char* name : kTransposeAttributes) {
      if (product.op().name == "Gemm" && Call(product).int_attribute(name) != 0) fused.set_attribute(name, int64_t{1});
    }
    for (Node* node : nodes) {
      node->is_new = true;
      infer(*node);
    }
    return nodes;
  }

  const FusionOptions& options_;
  FusionReport& report_;
};

/// A runtime cannot infer the shapes of our node. Declaring all others too would change how ONNX Runtime reuses its
/// buffers, which cost a decoder 2%.
void declare_if_fused(Node& node) {
  if (&node.op() != &fused_op()) return;
  for (Value* result : node.results()) {
    if (result == nullptr || result->is_output() || !result->type.shape) continue;
    result->declared = std::make_shared<const Type>(result->type);
    result->declaration_source = {};
  }
}

}  // namespace

FusionReport fuse_products(Model& model, const FusionOptions& options) {
  Graph& graph = model.graph();
  graph.sort();
  infer(graph);
  std::vector<Node*> nodes;
  graph.for_each_node([&nodes](Node& node) { nodes.push_back(&node); });
  FusionReport report;
  Fuser fuser(options, report);
  for (Node* node : nodes) {
    if (!node->is_attached()) continue;
    // A fused node knows the type that a custom operator in its region hid.
    const auto lacks_shape = [](const Value* result) { return result != nullptr && !result->type.shape; };
    if (std::ranges::any_of(node->results(), lacks_shape)) infer_further(*node);
    if (!is_product(*node)) continue;
    if (std::optional<std::string> reason = fuser.fuse(*node)) report.declined.push_back({node, *std::move(reason)});
  }
  graph.sort();
  graph.for_each_node(&declare_if_fused);
  return report;
}

}  // namespace regraft::fuse
