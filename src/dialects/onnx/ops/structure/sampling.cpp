// The shapes of operators that sample or assemble images. None of them is evaluated.

#include "dialects/onnx/ops/operands.h"
#include "dialects/onnx/ops/structure/families.h"

namespace regraft::onnx {
namespace {

void infer_affine_grid(Inference& call) {
  std::optional<Shape> shape = list_operand(call, 1);
  if (shape) {
    if (shape->size() != 4 && shape->size() != 5) fail("its size must have 4 or 5 entries");
    shape->erase(shape->begin() + 1);
    shape->emplace_back(std::ssize(*shape) - 1);
  }
  set_shape(call, std::move(shape));
}

void infer_grid_sample(Inference& call) {
  const std::optional<int64_t> rank = call.shape(0) ? call.type(0).rank() : call.type(1).rank();
  if (!rank) return set_shape(call, std::nullopt);
  if (*rank < 3) fail("its input must have at least rank 3");
  const Shape input = shape_of_rank(call, 0, *rank);
  Shape shape = shape_of_rank(call, 1, *rank);
  shape.pop_back();
  shape[0] = same_size(input[0], shape[0]);
  shape.insert(shape.begin() + 1, input[1]);
  set_shape(call, std::move(shape));
}

void infer_roi_align(Inference& call) {
  set_shape(call, Shape{size_along(call, 1, 0), size_along(call, 0, 1), call.int_attribute("output_height"),
                        call.int_attribute("output_width")});
}

void infer_col2im(Inference& call) {
  const Shape input = shape_of_rank(call, 0, 3);
  std::optional<Shape> shape = list_operand(call, 1);
  const std::optional<Dims> block = list_operand(call, 2);
  if (shape) shape->insert(shape->begin(), {input[0], block ? quotient(input[1], element_count(*block)) : Dim()});
  set_shape(call, std::move(shape));
}

}  // namespace

std::vector<Semantics> sampling_semantics() {
  return {
      {"AffineGrid", infer_affine_grid},
      {"Col2Im", infer_col2im},
      {"GridSample", infer_grid_sample},
      {"RoiAlign", infer_roi_align},
  };
}

}  // namespace regraft::onnx
