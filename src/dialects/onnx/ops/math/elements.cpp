#include "dialects/onnx/ops/math/elements.h"

#include "dialects/onnx/ops/math/broadcast.h"

namespace regraft::onnx::math {

std::optional<std::vector<Dim>> known_elements(const Inference& call, size_t operand) {
  if (call.before_evaluation() || !call.has_operand(operand)) return std::nullopt;
  std::optional<std::vector<Dim>> contents = call.operand(operand).contents();
  if (contents && call.dtype(operand) == DType::kU64) {
    for (Dim& element : *contents) element = element.lowest() < 0 ? Dim() : element;
  }
  return contents;
}

void infer_elements(Inference& call, FunctionRef<Dim(std::span<const Dim>)> function) {
  if (call.results().empty()) return;
  const Type& type = call.results()[0].type;
  if (!is_integer(type.dtype) && type.dtype != DType::kBool) return;
  const std::optional<Extents> extents = type.extents();
  const Dim count = extents ? element_count(shape_of(*extents)) : Dim();
  if (!extents || count.highest() > Facts::kMostElements) return;

  const size_t arity = call.operand_count();
  std::vector<Dim> arguments(count.value() * arity);
  bool any_known = false;
  for (size_t operand = 0; operand < arity; ++operand) {
    const std::optional<std::vector<Dim>> contents = known_elements(call, operand);
    if (!contents) continue;
    // A bound of Clip may have a higher rank than the result.
    const Shape shape = contents->size() == 1 ? Shape() : call.shape(operand).value_or(Shape(1));
    const std::optional<Extents> own = static_extents(shape);
    if (!own) continue;
    any_known = true;
    for_each_stretch(*extents, {*own}, [&](const Stretch& stretch) {
      for (int64_t i = 0; i < stretch.length; ++i) {
        arguments[(stretch.first + i) * arity + operand] = (*contents)[stretch.index(0, i)];
      }
    });
  }
  if (!any_known) return;
  std::vector<Dim> elements(count.value());
  for (size_t i = 0; i < elements.size(); ++i) elements[i] = function(std::span(arguments).subspan(i * arity, arity));
  call.set_elements(0, std::move(elements));
}

void infer_elements_pairwise(Inference& call, Dim (*function)(Dim, Dim)) {
  infer_elements(call, [function](std::span<const Dim> arguments) {
    Dim result = arguments[0];
    for (const Dim argument : arguments.subspan(1)) result = function(result, argument);
    return result;
  });
}

Dim element_of(Answer truth) { return truth == Answer::kUnknown ? Dim() : Dim(truth == Answer::kYes ? 1 : 0); }

}  // namespace regraft::onnx::math
