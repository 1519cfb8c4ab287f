#include "check/rule_tester/mutation.h"

#include <algorithm>
#include <map>

#include "check/rule_tester/draft.h"

namespace regraft::tester {
namespace {

constexpr std::string_view kSymbols[] = {"n", "m", "k", "l", "p", "q", "r", "s"};

/// Attributes that name a dtype or count something, and that only the node's maker can choose.
constexpr std::string_view kFixedAttributes = "to N num num_split num_splits num_outputs values_count stash_type dtype";

Tensor draw_elements(const Value& leaf, const Extents& extents, Dice& dice, const Subject& subject) {
  const bool is_bias = leaf.type.quantization && !stores_reals(leaf.type.dtype);
  const Range range = leaf.is_input() ? Range::kInput : Range::kConstant;
  return draw_tensor(dice, subject, leaf.type.dtype, extents, is_bias ? Range::kPlain : range);
}

class Mutator {
 public:
  Mutator(Case& sample, Dice& dice, const Subject& subject)
      : sample_(sample), dice_(dice), subject_(subject), leaves_(sample.leaves()) {
    for (Node& node : sample.graph()) nodes_.push_back(&node);
  }

  void mutate() {
    if (leaves_.empty() || nodes_.empty()) return;
    Value& leaf = *dice_.among(leaves_);
    switch (dice_.below(14)) {
      case 0:
      case 1: return resize_all(leaf);
      case 2: return reshape(leaf);
      case 3:
      case 4:
      case 5:
      case 6: return refill(leaf);
      case 7:
      case 8: return change_attribute(*dice_.among(nodes_));
      case 9: return sample_.retype(leaf.type.dtype, Theme(dice_, subject_, false).any_dtype());
      case 10: return requantize(leaf);
      case 11: return change_opsets();
      default: return loosen();
    }
  }

  void loosen() {
    if (leaves_.empty() || nodes_.empty()) return;
    const int64_t kind = dice_.below(20);
    Value& leaf = *dice_.among(leaves_);
    if (kind < 2) {
      Value* inner = dice_.among(nodes_)->result();
      if (inner != nullptr && !inner->is_output()) sample_.graph().add_output(*inner);
    } else if (kind < 3 && leaf.is_input() && !steers(leaf)) {
      leaf.type.shape.reset();
      leaf.declared = nullptr;
    } else if (kind < 12 && !leaf.is_input()) {
      hide_constant(leaf);
      if (kind < 7) name_sizes();
    } else {
      name_sizes();
    }
  }

 private:
  int64_t other_size(int64_t size) {
    return dice_.pick<int64_t>({dice_.between(0, 5), dice_.between(1, 5), size + 1, 2 * size});
  }

  void resize_all(const Value& leaf) {
    const Extents extents = sample_.tensor_of(leaf).extents();
    if (extents.empty()) return;
    const int64_t size = dice_.among(extents);
    sample_.resize(size, other_size(size), size > 1 && dice_.percent(60));
  }

  void reshape(Value& leaf) {
    const Tensor tensor = sample_.tensor_of(leaf);
    Extents extents = tensor.extents();
    if (steers(leaf)) return;
    if (extents.empty() || dice_.percent(25)) {
      extents.insert(extents.begin(), dice_.between(1, 2));
    } else if (dice_.percent(25)) {
      extents.erase(extents.begin());
    } else {
      int64_t& size = extents[dice_.below(tensor.rank())];
      size = dice_.percent(40) ? 1 : other_size(size);
    }
    if (product(extents) <= Case::kMostElements) sample_.set(leaf, resized(tensor, extents));
  }

  void nudge(Integers& items) {
    if (items.empty()) return;
    int64_t& item = items[dice_.below(std::ssize(items))];
    if (dice_.percent(20)) return std::swap(item, items[dice_.below(std::ssize(items))]);
    const int64_t near = std::clamp<int64_t>(item, -Case::kMostElements, Case::kMostElements);
    item = dice_.pick<int64_t>({near + 1, near - 1, near - dice_.between(2, 4), dice_.between(-1, 3)});
  }

  void refill(Value& leaf) {
    const Tensor tensor = sample_.tensor_of(leaf);
    if (steers(leaf)) {
      Integers items = tensor.integers();
      nudge(items);
      return sample_.set(leaf, integer_tensor(tensor.dtype(), tensor.extents(), items));
    }
    sample_.set(leaf, draw_elements(leaf, tensor.extents(), dice_, subject_));
  }

  void change_attribute(Node& node) {
    if (node.op().attributes.empty()) return;
    const AttributeSpec spec = dice_.among(node.op().attributes);
    if (is_among(spec.name, kFixedAttributes)) return;
    const auto* list = std::get_if<Integers>(node.find_attribute(spec.name));
    Theme theme(dice_, subject_, false);
    const int64_t rank = node.operand(0) != nullptr ? node.operand(0)->type.rank().value_or(2) : 2;
    if (list != nullptr) {
      Integers items = *list;
      nudge(items);
      node.set_attribute(spec.name, std::move(items));
    } else if (std::optional<AttributeValue> value = propose_attribute(theme, node.op(), spec, rank)) {
      node.set_attribute(spec.name, *std::move(value));
    }
  }

  /// All values that share the quantization keep sharing it. Weights keep theirs, whose zero point is fixed.
  void requantize(const Value& leaf) {
    const Value* chosen = dice_.percent(50) ? dice_.among(nodes_)->result() : &leaf;
    if (chosen == nullptr) return;
    const Type old = chosen->type;
    if (!old.quantization || old.quantization->scales.size() != 1 || !stores_reals(old.dtype) || chosen->constant)
      return;
    const auto quantization = draw_quantization(dice_, old.dtype);
    std::vector<Value*> values = leaves_;
    for (const Node* node : nodes_) values.insert(values.end(), node->results().begin(), node->results().end());
    std::erase_if(values, [&old](const Value* value) {
      return value == nullptr || value->type.dtype != old.dtype || !value->type.quantization ||
             *value->type.quantization != *old.quantization;
    });
    if (std::ranges::any_of(values, [](const Value* value) { return value->constant.rank() > 1; })) return;
    for (Value* value : values) {
      value->type.quantization = quantization;
      if (!value->declared) continue;
      Type declared = *value->declared;
      declared.quantization = quantization;
      value->declared = std::make_shared<const Type>(std::move(declared));
    }
  }

  void change_opsets() {
    for (Opset& opset : sample_.graph().opsets) {
      if (const Dialect* dialect = find_dialect(opset.domain)) opset.version = draw_opset(dice_, *dialect);
    }
  }

  /// Sizes come from the shape of a new input, so that inference still knows them.
  void hide_constant(Value& constant) {
    const Tensor tensor = constant.constant;
    const Customs& customs = customs_of(*subject_.dialect);
    const Integers sizes = steers(constant) && tensor.rank() == 1 ? tensor.integers() : Integers{-1};
    const bool is_shape =
        std::ranges::all_of(sizes, [](int64_t size) { return size >= 0 && size <= Case::kMostElements; }) &&
        product(sizes) <= Case::kMostElements && tensor.dtype() == customs.index_dtype;
    if (!is_shape || dice_.percent(30)) {
      return constant.replace_uses_with(sample_.add_input(tensor, constant.type.quantization));
    }
    Value* const operands[] = {&sample_.add_input(draw_tensor(dice_, subject_, DType::kF32, sizes, Range::kPlain))};
    Node& shape = sample_.graph().make_node(resolve_op(customs.dialect, customs.shape_op), operands);
    sample_.graph().insert_before(*sample_.graph().begin(), shape);
    constant.replace_uses_with(*shape.result());
  }

  /// Equal sizes mostly get one name.
  void name_sizes() {
    const uint64_t chosen = dice_.bits() | dice_.bits();
    const bool are_related = dice_.percent(80);
    for (Value* input : sample_.graph().inputs()) {
      if (!input->type.shape || steers(*input)) continue;
      for (Dim& dim : *input->type.shape) {
        if (!dim.is_static() || (chosen >> static_cast<unsigned>(dim.value() % 64) & 1U) == 0 || dice_.percent(10))
          continue;
        dim = are_related ? Dim::symbol(kSymbols[dim.value() % std::ssize(kSymbols)]) : Dim();
      }
      input->declared = nullptr;
    }
  }

  Case& sample_;
  Dice& dice_;
  const Subject& subject_;
  std::vector<Value*> leaves_;
  std::vector<Node*> nodes_;
};

}  // namespace

void mutate(Case& sample, Dice& dice, const Subject& subject) { Mutator(sample, dice, subject).mutate(); }
void loosen(Case& sample, Dice& dice, const Subject& subject) { Mutator(sample, dice, subject).loosen(); }

std::vector<Tensor> draw_inputs(const Case& sample, Dice& dice, const Subject& subject) {
  std::vector<Tensor> inputs = sample.inputs;
  std::map<std::string_view, int64_t> sizes;
  const int64_t share = dice.pick({0, 30, 60});
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Value& input = *sample.graph().inputs()[i];
    if (steers(input)) continue;
    Extents extents = inputs[i].extents();
    for (size_t axis = 0; axis < extents.size(); ++axis) {
      const Dim dim = input.type.shape ? (*input.type.shape)[axis] : Dim();
      if (dim.is_static()) continue;
      if (dice.percent(share)) extents[axis] = dice.pick({0, 1, 1, 2, 3, 4, 6});
      if (const auto name = dim.name()) extents[axis] = sizes.try_emplace(*name, extents[axis]).first->second;
    }
    if (product(extents) > std::max(Case::kMostElements, inputs[i].size())) return sample.inputs;
    inputs[i] = draw_elements(input, extents, dice, subject);
  }
  return inputs;
}

}  // namespace regraft::tester
