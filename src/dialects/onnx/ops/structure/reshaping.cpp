// Operators that read or change a shape and leave the elements as they are.

#include <algorithm>

#include "dialects/onnx/ops/operands.h"
#include "dialects/onnx/ops/structure/families.h"
#include "ir/dim_substitution.h"

namespace regraft::onnx {
namespace {

void pass_elements(Inference& call) {
  if (std::optional<Dims> elements = flowing_elements(call, 0)) call.set_elements(0, *std::move(elements));
}

void set_reshaped(Inference& call, std::optional<Shape> shape) {
  set_shape(call, std::move(shape));
  pass_elements(call);
}

void infer_identity(Inference& call) {
  call.set_type(0, call.type(0));
  pass_elements(call);
}

void evaluate_identity(Evaluation& call) { call.set(0, call.datum(0)); }

void infer_dropout(Inference& call) {
  set_shape(call, call.shape(0));
  call.set_tensor(1, call.version() >= 10 ? DType::kBool : call.dtype(0), call.shape(0));
}

void evaluate_dropout(Evaluation& call) {
  if (call.has_operand(2) && only_integer(call.tensor(2)) != 0) fail("in training mode its result is random");
  call.set(0, call.tensor(0));
  if (!call.has_result(1) || call.node().result(1)->uses().empty()) return;
  if (call.version() < 12) fail("before opset 12 its mask is not defined");
  call.set(1, Tensor::splat(Tensor::scalar(DType::kBool, 1), call.tensor(0).extents()));
}

/// The first axis that Shape reports, and the one after the last.
std::pair<int64_t, int64_t> reported_axes(const Call& call, int64_t rank) {
  const auto bound = [&](std::string_view name, int64_t absent) {
    const int64_t axis = call.has_attribute(name) ? call.int_attribute(name) : absent;
    return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  const int64_t start = bound("start", 0);
  return {start, std::max(start, bound("end", rank))};
}

void infer_shape(Inference& call) {
  const std::optional<Shape>& shape = call.shape(0);
  if (!shape) return call.set_tensor(0, DType::kI64, Shape(1));
  const auto [start, end] = reported_axes(call, std::ssize(*shape));
  call.set_tensor(0, DType::kI64, Shape{end - start});
  call.set_elements(0, Dims(shape->begin() + start, shape->begin() + end));
}

void evaluate_shape(Evaluation& call) {
  const Extents& extents = call.tensor(0).extents();
  const auto [start, end] = reported_axes(call, std::ssize(extents));
  call.set(0, Tensor::of({end - start}, Extents(extents.begin() + start, extents.begin() + end)));
}

void infer_size(Inference& call) {
  call.set_tensor(0, DType::kI64, Shape{});
  if (const std::optional<Shape>& shape = call.shape(0)) call.set_elements(0, {element_count(*shape)});
}

void evaluate_size(Evaluation& call) { call.allocate().set_integer(0, call.tensor(0).size()); }

/// Whether `size` is 0 whenever `entry` is.
bool vanishes_with(Dim size, Dim entry) {
  return !exact_div(size, entry).is_unknown() || exact_div(entry, size).lowest() > 0;
}

/// Whether both are 0 once some one symbol is.
bool vanish_together(Dim a, Dim b) {
  bool found = false;
  substitute(a, [&](Dim symbol) {
    const auto without_it = [symbol](Dim each) { return each == symbol ? Dim(0) : each; };
    found = found || (substitute(a, without_it).is(0) && substitute(b, without_it).is(0));
    return symbol;
  });
  return found;
}

/// Works out the sizes that a Reshape's target stands for.
class ReshapeTarget {
 public:
  ReshapeTarget(const std::optional<Shape>& input, Dims entries, bool zero_copies)
      : input_(input),
        entries_(std::move(entries)),
        count_(input ? element_count(*input) : Dim()),
        zero_copies_(zero_copies) {}

  Shape shape() const {
    if (std::ranges::count(entries_, Dim(-1)) > 1) fail("the shape has more than one -1");
    const auto is_size = [this](Dim entry) { return cannot_be_negative(entry); };
    const auto open_entries = std::ranges::count_if(entries_, std::not_fn(is_size));
    Shape result(entries_.size());
    for (size_t i = 0; i < result.size(); ++i) {
      if (entries_[i].highest() < -1) fail("entry {} of the shape is below -1", i);
      if (is_size(entries_[i])) result[i] = size_at(i, open_entries > 0);
    }
    if (const auto unknown = std::ranges::count_if(result, &Dim::is_unknown); unknown == 0) {
      same_size(count_, element_count(result));
    } else if (unknown == 1) {
      const size_t axis = std::ranges::find_if(result, &Dim::is_unknown) - result.begin();
      result[axis] = remaining_size(result, axis);
    } else if (const size_t axis = std::ranges::find(entries_, Dim(-1)) - entries_.begin();
               open_entries == 1 && axis < result.size()) {
      result[axis] = size_beside_copies(result, axis);
    }
    return result;
  }

 private:
  bool cannot_be_negative(Dim entry) const {
    return entry.lowest() >= 0 || (input_ && !entry.is_unknown() && std::ranges::count(*input_, entry) > 0);
  }

  /// For an entry that is not negative.
  Dim size_at(size_t axis, bool another_may_be_inferred) const {
    const Dim entry = entries_[axis];
    if (!zero_copies_ || entry.lowest() > 0) return entry;
    if (!input_) return {};
    if (axis >= input_->size()) {
      if (entry.is(0)) fail("the shape copies axis {}, which the input lacks", axis);
      return entry;
    }
    const Dim copied = (*input_)[axis];
    if (entry.is(0)) return copied;
    if (vanishes_with(copied, entry)) return entry;
    // If the entry is 0, so is the input's element count, and copying a size that is not 0 makes the
    // node fail unless another size is 0 too. That an unrelated one is 0 at the same time is ignored.
    if (another_may_be_inferred || !vanishes_with(count_, entry)) return {};
    for (size_t i = 0; i < entries_.size(); ++i) {
      const Dim other = entries_[i].is(0) && i < input_->size() ? (*input_)[i] : entries_[i];
      if (i != axis && (vanishes_with(other, entry) || vanish_together(other, entry))) return {};
    }
    return entry;
  }

  /// The only size that is not known, from the others.
  Dim remaining_size(Shape sizes, size_t axis) const {
    sizes[axis] = 1;
    const Dim rest = element_count(sizes);
    const Dim entry = entries_[axis];
    // Beside a size of 0 a -1 is not defined, though ONNX Runtime makes a guess, and any other entry is free.
    if (rest.is(0)) return {};
    if (entry.is(-1) || rest.lowest() > 0) return quotient(count_, rest);
    // An entry that completes the element count is not negative, since the count is not.
    return equal(entry * rest, count_) == Answer::kYes ? size_at(axis, false) : Dim();
  }

  /// What a -1 stands for beside entries that may copy a size. If one does, the input is empty.
  Dim size_beside_copies(Shape sizes, size_t axis) const {
    Dim none_copies = 1;
    sizes[axis] = 1;
    for (size_t i = 0; i < sizes.size(); ++i) {
      if (!sizes[i].is_unknown()) continue;
      sizes[i] = entries_[i];
      none_copies = none_copies * min(entries_[i], 1);
    }
    const Dim size = exact_div(count_, element_count(sizes));
    return size.is_unknown() ? size : size * none_copies;
  }

  const std::optional<Shape>& input_;
  Dims entries_;
  Dim count_;
  bool zero_copies_;
};

void infer_reshape(Inference& call) {
  std::optional<Dims> entries = list_operand(call, 1);
  if (!entries) return set_shape(call, std::nullopt);
  const bool zero_copies = !call.has_attribute("allowzero") || call.int_attribute("allowzero") == 0;
  set_reshaped(call, ReshapeTarget(call.shape(0), *std::move(entries), zero_copies).shape());
}

void infer_flatten(Inference& call) {
  const int64_t axis = call.int_attribute("axis");
  const std::optional<Shape>& input = call.shape(0);
  if (!input) return set_shape(call, Shape{axis == 0 ? Dim(1) : Dim(), Dim()});
  const std::span<const Dim> sizes(*input);
  const size_t cut = axis == std::ssize(sizes) ? sizes.size() : normalize_axis(axis, sizes.size());
  set_reshaped(call, Shape{element_count(sizes.first(cut)), element_count(sizes.subspan(cut))});
}

/// Nothing if a size may or may not be 1.
std::optional<Shape> without_ones(Shape shape) {
  std::erase(shape, Dim(1));
  if (std::ranges::any_of(shape, [](Dim size) { return equal(size, 1) != Answer::kNo; })) return std::nullopt;
  return shape;
}

std::optional<Shape> squeezed(const Inference& call, const Shape& input) {
  if (!call.has_operand(1)) return without_ones(input);
  const std::optional<Dims> list = list_operand(call, 1);
  if (!list) return std::nullopt;
  // Runtimes disagree on whether an empty list stands for no axis or for all.
  if (list->empty()) return without_ones(input) == input ? std::optional(input) : std::nullopt;
  const std::optional<Extents> axes = static_extents(*list);
  if (!axes) return std::nullopt;
  const std::vector<bool> dropped = axis_mask(*axes, input.size());
  Shape shape;
  for (size_t i = 0; i < input.size(); ++i) {
    if (!dropped[i]) shape.push_back(input[i]);
    if (dropped[i] && equal(input[i], 1) == Answer::kNo) fail("axis {} does not have size 1", i);
  }
  return shape;
}

void infer_squeeze(Inference& call) {
  const std::optional<Shape>& input = call.shape(0);
  set_reshaped(call, input ? squeezed(call, *input) : std::nullopt);
}

void infer_unsqueeze(Inference& call) {
  const std::optional<Shape>& input = call.shape(0);
  const std::optional<Dims> list = list_operand(call, 1);
  if (!input || !list) return set_shape(call, std::nullopt);
  Shape shape(input->size() + list->size());
  if (const std::optional<Extents> axes = static_extents(*list)) {
    const std::vector<bool> added = axis_mask(*axes, shape.size());
    for (size_t i = 0, next = 0; i < shape.size(); ++i) shape[i] = added[i] ? Dim(1) : (*input)[next++];
  }
  set_reshaped(call, std::move(shape));
}

}  // namespace

std::vector<Semantics> reshaping_semantics() {
  return {
      {"Dropout", infer_dropout, evaluate_dropout},
      {"Flatten", infer_flatten, nullptr, Op::kReshapes},
      {"Identity", infer_identity, evaluate_identity, Op::kTotal},
      {"Reshape", infer_reshape, nullptr, Op::kReshapes},
      {"Shape", infer_shape, evaluate_shape},
      {"Size", infer_size, evaluate_size},
      {"Squeeze", infer_squeeze, nullptr, Op::kReshapes},
      {"Unsqueeze", infer_unsqueeze, nullptr, Op::kReshapes},
  };
}

}  // namespace regraft::onnx
