#include "check/rule_tester/generator.h"

#include <algorithm>

#include "check/rule_tester/pattern_draft.h"
#include "ir/inference.h"

namespace regraft::tester {
namespace {

using Kind = Pattern::Kind;

constexpr int kMostNodes = 120;
constexpr int kTriesForEachNode = 2;
constexpr int64_t kMostResults = 3;

}  // namespace

/// Makes detached nodes, so that a part that fails leaves nothing to undo but the names that it bound.
class Generator::Attempt final : public OperandSource {
 public:
  Attempt(Generator& generator, Dice& dice, bool is_small)
      : generator_(generator),
        subject_(generator.subject_),
        dice_(dice),
        theme_(dice, subject_, is_small),
        frame_(subject_.rule->slot_names.size()),
        sample_{std::make_shared<Model>(std::string(subject_.dialect->name())), {}} {
    import_opsets(sample_.graph(), subject_, &dice);
  }

  std::optional<Case> run() {
    const Wish wish{theme_.dtype, theme_.shape()};
    std::vector<Value*> outputs;
    for (const Pattern* pattern : subject_.rule->roots) {
      Value* root = value(*pattern, wish);
      if (root == nullptr || root->producer() == nullptr) return std::nullopt;
      for (Value* result : root->producer()->results()) {
        if (result == root || dice_.percent(60)) outputs.push_back(dice_.percent(10) ? passed_on(*result) : result);
      }
    }
    for (Value* output : outputs) attach(output);
    for (Value* output : outputs) {
      if (!output->is_output()) sample_.graph().add_output(*output);
    }
    return std::move(sample_);
  }

  Value* value(const Pattern& pattern, const Wish& wish) override {
    switch (pattern.kind) {
      case Kind::kAny: return any_leaf(wish);
      case Kind::kConstant: return constant(wish, wish.contents ? wish.contents : drawn(wish));
      case Kind::kLiteral:
      case Kind::kNear: return constant(wish, literal(pattern, wish));
      case Kind::kOperator:
      case Kind::kCall: return call(pattern, wish, 0);
      case Kind::kAlternatives: return value(*dice_.among(pattern.children), wish);
      case Kind::kBind: return named(pattern.slot, *pattern.children[0], wish);
      case Kind::kTyped: return value(*pattern.children[0], typed(pattern, wish));
      case Kind::kResult: return result(pattern, wish);
      case Kind::kDominates: return dominated(pattern, wish);
      case Kind::kGuarded:
      case Kind::kTest: return value(*pattern.children[0], wish);
      default: return nullptr;
    }
  }

  Value* named(Slot slot, const Pattern& pattern, const Wish& wish) override {
    if (slot == kNoSlot) return value(pattern, wish);
    if (frame_[slot]) return frame_[slot]->value();
    Value* made = value(pattern, wish);
    if (made == nullptr) return nullptr;
    frame_[slot] = made;
    if (made->name.empty() && !made->constant) made->name = subject_.rule->slot_names[slot];
    return made;
  }

 private:
  Tensor drawn(const Wish& wish) {
    if (!holds_numbers(wish.dtype) || product(wish.shape) > Case::kMostElements) return {};
    return draw_tensor(dice_, subject_, wish.dtype, wish.shape, wish.range);
  }

  std::shared_ptr<const Quantization> quantization_for(const Wish& wish) {
    if (wish.quantization || !theme_.customs.quantizes || !stores_reals(wish.dtype)) return wish.quantization;
    return theme_.quantization(wish.dtype);
  }

  Value* constant(const Wish& wish, Tensor tensor) {
    return tensor ? &sample_.graph().make_constant(std::move(tensor), quantization_for(wish)) : nullptr;
  }

  Value* any_leaf(const Wish& wish) {
    if (dominator_ != nullptr) return std::exchange(dominator_, nullptr);
    if (wish.contents) return constant(wish, wish.contents);
    if (!sample_.inputs.empty() && dice_.percent(5)) {
      Value* earlier = dice_.among(sample_.graph().inputs());
      if (earlier->type.dtype == wish.dtype && earlier->type.extents() == wish.shape && !wish.quantization)
        return earlier;
    }
    Tensor tensor = drawn(wish);
    if (!tensor || dice_.percent(sample_.inputs.empty() ? 3 : 20)) return constant(wish, std::move(tensor));
    Value& input = sample_.add_input(std::move(tensor), quantization_for(wish));
    return dice_.percent(6) ? passed_on(input) : &input;
  }

  Tensor literal(const Pattern& pattern, const Wish& wish) {
    Tensor tensor = pattern.literal.to_tensor(wish.dtype);
    if (!tensor || product(wish.shape) > Case::kMostElements) return {};
    if (tensor.rank() > 0) return tensor.size() == product(wish.shape) ? tensor.reshaped(wish.shape) : tensor;
    if (is_float(wish.dtype) && tensor.number(0) == 0 && dice_.percent(25)) tensor.set_number(0, -0.0);
    // With several literals, all must be scalars for some rules to apply.
    return wish.contents || !has_scalar_literals_ ? resized(tensor, wish.shape) : tensor;
  }

  Wish typed(const Pattern& pattern, Wish wish) {
    if (pattern.dtype != DType::kUnknown && pattern.dtype != wish.dtype) {
      wish = {pattern.dtype, wish.shape, wish.contents ? converted(wish.contents, pattern.dtype) : Tensor()};
    }
    if (!pattern.has_dims) return wish;
    Extents shape;
    for (const TermPattern& dim : pattern.dims) {
      const int64_t spare = std::ssize(wish.shape) - std::ssize(pattern.dims) + 1;
      Extents sizes(dim.variadic ? std::max<int64_t>(spare, 0) : 1);
      for (size_t i = 0; i < sizes.size(); ++i) {
        sizes[i] = shape.size() + i < wish.shape.size() ? wish.shape[shape.size() + i] : theme_.size();
      }
      if (const std::optional<Term> fixed = fixed_term(dim, frame_, dice_)) {
        const auto dims = fixed->get<Term::List>() != nullptr ? fixed->to_dims() : Shape{fixed->to_dim()};
        if (dims) sizes = static_extents(*dims).value_or(sizes);
      }
      if (dim.slot != kNoSlot && !frame_[dim.slot])
        frame_[dim.slot] = dim.variadic ? Term::of(shape_of(sizes)) : Dim(sizes[0]);
      shape.insert(shape.end(), sizes.begin(), sizes.end());
    }
    if (std::ranges::any_of(shape, [](int64_t size) { return size < 0 || size > Case::kMostElements; })) return wish;
    if (wish.contents && product(shape) <= Case::kMostElements) wish.contents = resized(wish.contents, shape);
    wish.shape = std::move(shape);
    return wish;
  }

  Value* result(const Pattern& pattern, const Wish& wish) {
    const Pattern& child = *pattern.children[0];
    const bool is_call = child.kind == Kind::kCall || child.kind == Kind::kOperator;
    const Value* first = is_call ? call(child, wish, pattern.index + 1) : value(child, wish);
    return first != nullptr && first->producer() != nullptr ? first->producer()->result(std::max(pattern.index, 0))
                                                            : nullptr;
  }

  Value* dominated(const Pattern& pattern, const Wish& wish) {
    Value* flow = value(*pattern.children[0], wish);
    for (int64_t steps = dice_.below(3); steps >= 0 && flow != nullptr; --steps) {
      dominator_ = flow;
      flow = value(*pattern.children[steps > 0 ? 1 : 2], wish);
    }
    dominator_ = nullptr;
    return flow;
  }

  const Op* choose_operator(const Pattern& callee) {
    switch (callee.kind) {
      case Kind::kAlternatives: return choose_operator(*dice_.among(callee.children));
      case Kind::kBindOperator:
        if (!frame_[callee.slot]) frame_[callee.slot] = Term(choose_operator(*callee.children[0]));
        return frame_[callee.slot]->get<const Op*>() != nullptr ? *frame_[callee.slot]->get<const Op*>() : nullptr;
      case Kind::kOperator:
      case Kind::kAny: return callee.op != nullptr ? callee.op : any_operator(callee);
      default: return callee.children.empty() ? nullptr : choose_operator(*callee.children[0]);
    }
  }

  /// Those that the conditions name come up more often.
  const Op* any_operator(const Pattern& family) {
    for (int tries = 0; tries < 50 && !generator_.operators_.empty(); ++tries) {
      const bool is_own = !subject_.operators.empty() && dice_.percent(10);
      const Op* op = dice_.among(is_own ? subject_.operators : generator_.operators_);
      const bool takes_count =
          family.index < 0 || (op->min_operands <= family.index && family.index <= op->max_operands);
      if ((op->traits & family.traits) == family.traits && takes_count) return op;
    }
    return nullptr;
  }

  Value* call(const Pattern& pattern, const Wish& wish, size_t least_results) {
    const Frame before = frame_;
    for (int tries = 0; tries < kTriesForEachNode && ++node_count_ <= kMostNodes; ++tries) {
      const Op* op = choose_operator(pattern.kind == Kind::kCall ? *pattern.children[0] : pattern);
      Value* made = op != nullptr ? node(*op, pattern, wish, least_results) : nullptr;
      if (made != nullptr) return made;
      frame_ = before;
    }
    return nullptr;
  }

  Value* node(const Op& op, const Pattern& pattern, const Wish& wish, size_t least_results) {
    PatternDraft draft(theme_, op, wish, pattern, frame_, *this);
    draft.result_count = least_results;
    const Recipe* recipe = generator_.recipe_of(op);
    (recipe != nullptr ? recipe->follow : broadcast_operands)(draft);
    if (!draft.complete()) return nullptr;
    size_t results = std::max<size_t>({draft.result_count, static_cast<size_t>(op.min_results), 1});
    if (draft.result_count == 0 && op.max_results <= kMostResults && dice_.percent(30)) {
      results = dice_.between(static_cast<int64_t>(results), op.max_results);
    }
    Node& made = sample_.graph().make_node(op, draft.operands(), results);
    made.attributes = draft.attributes();
    if (draft.declared) made.result()->declared = std::make_shared<const Type>(*draft.declared);
    if (!admit_and_infer(made)) return nullptr;
    for (Value* each : made.results()) {
      if (product(each->type.extents().value_or(Extents())) > Case::kMostElements) return nullptr;
      if (each->type.quantization || !theme_.customs.quantizes || !stores_reals(each->type.dtype)) continue;
      each->type.quantization =
          each->type.dtype == wish.dtype ? quantization_for(wish) : theme_.quantization(each->type.dtype);
      Type declared = Type::tensor(each->type.dtype);
      declared.quantization = each->type.quantization;
      each->declared = std::make_shared<const Type>(std::move(declared));
    }
    for (const std::string& mark : subject_.marks) {
      if (dice_.percent(60)) made.marks.emplace_back(mark);
    }
    draft.bind(made);
    return made.result();
  }

  /// The value behind an identity, so that it is neither an input nor an output.
  Value* passed_on(Value& original) {
    Value* const operands[] = {&original};
    const Dialect& dialect = *find_dialect(theme_.customs.dialect);
    Node& identity = sample_.graph().make_node(dialect.identity(), operands);
    return admit_and_infer(identity) ? identity.result() : &original;
  }

  void attach(const Value* made) {
    Node* producer = made != nullptr ? made->producer() : nullptr;
    if (producer == nullptr || producer->is_attached()) return;
    for (const Value* operand : producer->operands()) attach(operand);
    sample_.graph().append(*producer);
  }

  Generator& generator_;
  const Subject& subject_;
  Dice& dice_;
  Theme theme_;
  Frame frame_;
  Case sample_;
  bool has_scalar_literals_ = dice_.percent(40);
  int node_count_ = 0;

  /// What the next free operand must be.
  Value* dominator_ = nullptr;
};

Generator::Generator(const Subject& subject) : subject_(subject) {
  for (const std::string_view name : subject.dialect->op_names()) {
    const Op& op = *subject.dialect->find_op(name);
    if (op.evaluate != nullptr && op.effect == Effect::kPure && op.min_operands > 0) operators_.push_back(&op);
  }
}

const Recipe* Generator::recipe_of(const Op& op) {
  const auto [entry, is_new] = recipes_.try_emplace(&op);
  if (!is_new || op.dialect == nullptr) return entry->second;
  for (const std::span<const Recipe> family : {arithmetic_recipes(), layer_recipes(), movement_recipes()}) {
    for (const Recipe& recipe : family) {
      if (is_named(op, recipe.names)) entry->second = &recipe;
    }
  }
  return entry->second;
}

std::optional<Case> Generator::generate(Dice& dice, bool is_small) { return Attempt(*this, dice, is_small).run(); }

}  // namespace regraft::tester
