#include "dialects/meanings/meanings.h"

#include <algorithm>

#include "dialects/onnx/onnx.h"
#include "dialects/onnx/ops/math/checks.h"
#include "support/error.h"

namespace regraft::meanings {

void Meaning::compose(Composer& call) const {
  if (steps != nullptr) return steps(call);
  const DType dtype = call.dtype(data);
  if ((traits & Op::kElementwise) != 0 && on_codes == OnCodes::kComputes && !call.evaluates() &&
      (dtype == DType::kC64 || dtype == DType::kC128)) {
    return call.set(described(dtype, onnx::math::broadcast_shape(call)));
  }
  const Op& op = *onnx::dialect().find_op(onnx);
  const std::vector<Given> operands = call.operands(0, call.operand_count());
  if (std::ssize(operands) < op.min_operands || std::ssize(operands) > op.max_operands) {
    fail("it cannot have {} operands", operands.size());
  }
  call.set(std::move(call.apply_many(onnx, operands, {}, 1)[0]));
}

Glossary::Glossary(std::string_view Meaning::*dialect, std::initializer_list<Meanings> own) : meanings_(256) {
  const auto add = [&](const Meanings& family) {
    for (const Meaning& meaning : family) {
      for (std::string_view rest = meaning.*dialect; !rest.empty();) {
        const std::string_view name = rest.substr(0, rest.find(' '));
        if (meanings_.insert(name, meaning).second) names_.push_back(name);
        rest.remove_prefix(std::min(name.size() + 1, rest.size()));
      }
    }
  };
  std::ranges::for_each(own, add);
  for (const auto family : {chance_meanings, elementwise_meanings, indexing_meanings, layout_meanings, network_meanings,
                            reduction_meanings, shape_meanings, signal_meanings, slicing_meanings, sparse_meanings}) {
    add(family());
  }
}

std::vector<Semantics> Glossary::semantics(void (*infer)(Inference&), void (*evaluate)(Evaluation&)) const {
  std::vector<Semantics> all;
  for (const std::string_view name : names_) {
    const Meaning& meaning = (*this)[name];
    const bool evaluates = meaning.can_evaluate && (meaning.traits & Op::kReshapes) == 0;
    all.push_back({name, infer, evaluates ? evaluate : nullptr, meaning.traits});
  }
  return all;
}

}  // namespace regraft::meanings
