#include "check/rule_tester/shrinking.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "check/rule_tester/trial.h"

namespace regraft::tester {
namespace {

constexpr int kMostTrials = 3000;
constexpr int kDrawsAfterEdit = 25;

int64_t complexity(double number) {
  if (number == 0 && !std::signbit(number)) return 0;
  if (!std::isfinite(number) || number == 0) return 4;
  if (std::abs(number) > 100 || std::abs(number) < 0.01) return 6;
  return (number == std::round(number) ? (std::abs(number) == 1 ? 1 : 2)
                                       : (2 * number == std::round(2 * number) ? 3 : 5));
}

Node* node_at(const Case& sample, size_t place) {
  for (Node& node : sample.graph()) {
    if (place-- == 0) return &node;
  }
  return nullptr;
}

/// Tries edits one by one, and keeps each that makes the case simpler and leaves it a counterexample.
class Shrinker {
 public:
  Shrinker(Case counterexample, const Subject& subject) : best_(std::move(counterexample)), subject_(subject) {}

  Case run() {
    for (int64_t before = INT64_MAX; complexity(best_) < before;) {
      before = complexity(best_);
      simplify_structure();
      simplify_types();
      simplify_sizes();
    }
    for (size_t place = 0; place < best_.leaves().size(); ++place) simplify_elements(place);
    return best_;
  }

 private:
  bool attempt(FunctionRef<void(Case&)> edit, int draws = kDrawsAfterEdit) {
    trials_ += best_.is_large() ? kMostTrials / 30 : 1;
    if (trials_ > kMostTrials) return false;
    Case candidate = best_.copy();
    edit(candidate);
    if (!candidate.settle() || complexity(candidate) >= complexity(best_)) return false;
    if (try_case(candidate, subject_, dice_, draws).kind != Trial::Kind::kDiffers) return false;
    best_ = std::move(candidate);
    return true;
  }

  void simplify_structure() {
    for (size_t place = best_.graph().outputs().size(); place-- > 0 && best_.graph().outputs().size() > 1;) {
      attempt([&](Case& sample) {
        std::vector<Value*> outputs(sample.graph().outputs().begin(), sample.graph().outputs().end());
        outputs.erase(outputs.begin() + static_cast<ptrdiff_t>(place));
        sample.graph().sink().set_operands(outputs);
      });
    }
    for (size_t place = 0; node_at(best_, place) != nullptr; ++place) {
      for (size_t i = node_at(best_, place)->attributes.size(); i-- > 0;) {
        attempt([&](Case& sample) {
          std::vector<Attribute>& attributes = node_at(sample, place)->attributes;
          if (i < attributes.size()) attributes.erase(attributes.begin() + static_cast<ptrdiff_t>(i));
        });
      }
      attempt([&](Case& sample) {
        const Node& node = *node_at(sample, place);
        if (node.operand(0) != nullptr && node.result() != nullptr) node.result()->replace_uses_with(*node.operand(0));
      });
    }
  }

  void simplify_types() {
    attempt([](Case& sample) {
      for (Opset& opset : sample.graph().opsets) {
        if (const Dialect* dialect = find_dialect(opset.domain)) opset.version = dialect->default_version();
      }
    });
    attempt([](Case& sample) {
      for (Value* input : sample.graph().inputs()) {
        input->type.shape = shape_of(sample.tensor_of(*input).extents());
        input->declared = nullptr;
      }
    });
    for (size_t place = 0; place < best_.leaves().size(); ++place) {
      attempt([&](Case& sample) { sample.retype(sample.leaves()[place]->type.dtype, DType::kF32); });
    }
  }

  void simplify_sizes() {
    std::set<int64_t, std::greater<>> sizes;
    for (const Value* leaf : best_.leaves())
      sizes.insert(best_.tensor_of(*leaf).extents().begin(), best_.tensor_of(*leaf).extents().end());
    for (const int64_t size : sizes) {
      for (const int64_t smaller : {int64_t{1}, int64_t{2}, size - 1}) {
        if (smaller < 1 || smaller >= size) continue;
        attempt([&](Case& sample) { sample.resize(size, smaller, false); });
        attempt([&](Case& sample) { sample.resize(size, smaller, true); });
      }
    }
    attempt([](Case& sample) {
      for (Value* leaf : sample.leaves()) cut(sample, *leaf, -1);
    });
    for (size_t place = 0; place < best_.leaves().size(); ++place) {
      for (int64_t axis = best_.tensor_of(*best_.leaves()[place]).rank() - 1; axis >= -1; --axis) {
        attempt([&](Case& sample) { cut(sample, *sample.leaves()[place], axis); });
      }
    }
  }

  /// Makes an axis one long, or with -1 drops the first.
  static void cut(Case& sample, Value& leaf, int64_t axis) {
    const Tensor tensor = sample.tensor_of(leaf);
    Extents extents = tensor.extents();
    if (extents.empty() || steers(leaf)) return;
    if (axis < 0) {
      extents.erase(extents.begin());
    } else {
      extents[axis] = 1;
    }
    sample.set(leaf, resized(tensor, extents));
  }

  void simplify_elements(size_t place) {
    const Tensor original = best_.tensor_of(*best_.leaves()[place]);
    const auto set_range = [&](int64_t begin, int64_t end, double number) {
      return attempt(
          [&](Case& sample) {
            Value& leaf = *sample.leaves()[place];
            Tensor tensor = editable(sample.tensor_of(leaf));
            for (int64_t i = begin; i < end; ++i) tensor.set_number(i, number);
            sample.set(leaf, std::move(tensor));
          },
          0);
    };
    if (steers(*best_.leaves()[place]) || set_range(0, original.size(), 0)) return;
    set_range(0, original.size(), 1);
    for (int64_t i = 0; i < original.size(); ++i) {
      const double number = std::abs(original.number(i)) < 100 ? original.number(i) : 0;
      for (const double simpler : {0.0, 1.0, -1.0, 2.0, std::round(number), std::round(2 * number) / 2}) {
        const bool fits = is_float(original.dtype()) || simpler == 0 || simpler == 1;
        if (fits && set_range(i, i + 1, simpler)) break;
      }
    }
  }

  Case best_;
  const Subject& subject_;
  Dice dice_{1};
  int trials_ = 0;
};

}  // namespace

int64_t complexity(const Case& sample) {
  int64_t total = 100 * std::ssize(sample.graph().outputs());
  for (const Node& node : sample.graph()) total += 200 + 50 * std::ssize(node.attributes);
  for (const Opset& opset : sample.graph().opsets) {
    const Dialect* dialect = find_dialect(opset.domain);
    if (dialect != nullptr && opset.version != dialect->default_version()) total += 50;
  }
  for (const Value* leaf : sample.leaves()) {
    const Tensor& tensor = sample.tensor_of(*leaf);
    // An empty tensor is short to write, but its fault is seldom the one that matters most.
    total += tensor.size() == 0 ? 2000 : 20 * (tensor.size() + tensor.rank());
    if (!leaf->type.extents()) total += 100;
    if (tensor.dtype() != DType::kF32 && !steers(*leaf)) total += 100;
    for (int64_t i = 0; i < tensor.size(); ++i) total += complexity(tensor.number(i));
  }
  return total;
}

Case shrunk(Case counterexample, const Subject& subject) { return Shrinker(std::move(counterexample), subject).run(); }

}  // namespace regraft::tester
