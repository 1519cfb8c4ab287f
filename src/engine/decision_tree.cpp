#include "engine/decision_tree.h"

#include <algorithm>

namespace regraft {
namespace {

using Kind = Pattern::Kind;

/// An operator is followed by the words of its first two operands.
using Word = std::vector<const Op*>;
using Words = std::vector<Word>;

const Op kAnything;
const Op kConstant;

/// Alternatives and commutation multiply; past this number a level of detail is given up.
constexpr size_t kMostWords = 24;

/// False if any operator may do.
bool collect_operators(const Pattern& callee, std::vector<const Op*>& ops) {
  if (callee.kind == Kind::kOperator) return ops.emplace_back(callee.op) != nullptr;
  const bool wraps = callee.kind == Kind::kAlternatives || callee.kind == Kind::kBindOperator ||
                     callee.kind == Kind::kGuarded || callee.kind == Kind::kTyped || callee.kind == Kind::kTest;
  return wraps &&
         std::ranges::all_of(callee.children, [&](const Pattern* child) { return collect_operators(*child, ops); });
}

Words words_of(const Pattern& pattern, int levels);

Words words_of_call(const Pattern& call, int levels) {
  std::vector<const Op*> ops;
  if (!collect_operators(*call.children[0], ops)) return {{&kAnything}};
  const std::span<const Pattern* const> operands = std::span(call.children).subspan(1);
  const auto is_variadic = [](const Pattern* operand) { return operand->kind == Kind::kVariadic; };
  const auto fixed = static_cast<size_t>(std::ranges::find_if(operands, is_variadic) - operands.begin());
  for (int detail = levels - 1;; --detail) {
    const Words first = fixed > 0 ? words_of(*operands[0], detail) : Words{{&kAnything}};
    const Words second = fixed > 1 ? words_of(*operands[1], detail) : Words{{&kAnything}};
    if (detail > 0 && ops.size() * first.size() * second.size() > kMostWords) continue;
    Words words;
    const auto add = [&words](const Op* op, const Word& a, const Word& b) {
      Word& word = words.emplace_back(1 + a.size() + b.size(), op);
      std::ranges::copy(b, std::ranges::copy(a, word.begin() + 1).out);
    };
    for (const Op* op : ops) {
      if (op->has(Op::kCommutative) && (fixed != 2 || operands.size() != 2)) {
        add(op, {&kAnything}, {&kAnything});
        continue;
      }
      for (const Word& a : first) {
        for (const Word& b : second) {
          add(op, a, b);
          if (op->has(Op::kCommutative)) add(op, b, a);
        }
      }
    }
    return words;
  }
}

Words words_of(const Pattern& pattern, int levels) {
  if (levels == 0) return {{&kAnything}};
  switch (pattern.kind) {
    case Kind::kConstant:
    case Kind::kLiteral:
    case Kind::kNear: return {{&kConstant}};
    case Kind::kOperator: return {pattern.op != nullptr ? Word{pattern.op, &kAnything, &kAnything} : Word{&kAnything}};
    case Kind::kCall: return words_of_call(pattern, levels);
    case Kind::kBind:
    case Kind::kTyped:
    case Kind::kTest:
    case Kind::kInside:
    case Kind::kGuarded: return words_of(*pattern.children[0], levels);
    case Kind::kDominates: return words_of(*pattern.children[2], levels);
    case Kind::kResult: {
      // That the first result is a constant says nothing of the others.
      Words words = words_of(*pattern.children[0], levels);
      return std::ranges::count(words, Word{&kConstant}) > 0 ? Words{{&kAnything}} : words;
    }
    case Kind::kAlternatives: {
      Words words;
      for (const Pattern* child : pattern.children) {
        Words more = words_of(*child, levels);
        if (more[0][0] == &kAnything) return more;
        std::ranges::move(more, std::back_inserter(words));
      }
      return words;
    }
    default: return {{&kAnything}};
  }
}

}  // namespace

DecisionTree::DecisionTree(std::span<const Rule* const> rules) : states_(1) {
  for (uint32_t index = 0; index < rules.size(); ++index) {
    for (const Word& word : words_of(*rules[index]->roots[0], kLevels)) {
      uint32_t state = 0;
      for (const Op* symbol : word) state = step(state, symbol);
      states_[state].rules.push_back(index);
    }
  }
}

uint32_t DecisionTree::step(uint32_t state, const Op* symbol) {
  for (const auto& [label, target] : states_[state].edges) {
    if (label == symbol) return target;
  }
  const auto target = static_cast<uint32_t>(states_.size());
  states_[state].edges.emplace_back(symbol, target);
  states_.emplace_back();
  return target;
}

void DecisionTree::find(const Node& node, std::vector<uint32_t>& candidates) const {
  candidates.clear();
  for (const Value* result : node.results()) {
    if (result == nullptr) continue;
    walk(states_[0], {{result}, 1}, candidates);
    break;
  }
  std::ranges::sort(candidates);
  candidates.erase(std::unique(candidates.begin(), candidates.end()), candidates.end());
}

void DecisionTree::walk(const State& state, Pending pending, std::vector<uint32_t>& candidates) const {
  if (pending.size == 0) {
    candidates.insert(candidates.end(), state.rules.begin(), state.rules.end());
    return;
  }
  const Value* value = pending.values[--pending.size];
  const Node* producer = value != nullptr ? value->producer() : nullptr;
  const Op* op = producer != nullptr ? &producer->op() : nullptr;
  for (const auto& [label, target] : state.edges) {
    if (label == op) {
      Pending deeper = pending;
      deeper.values[deeper.size++] = producer->operand(1);
      deeper.values[deeper.size++] = producer->operand(0);
      walk(states_[target], deeper, candidates);
    } else if (label == &kAnything || (label == &kConstant && value != nullptr && value->constant)) {
      walk(states_[target], pending, candidates);
    }
  }
}

}  // namespace regraft
