#include "dialects/onnx/ops/structure/movement.h"

#include <algorithm>

#include "dialects/onnx/ops/axes.h"
#include "kernels/transpose.h"
#include "support/error.h"

namespace regraft::onnx {
namespace {

template <int64_t kWidth>
void copy_strided(const std::byte* from, std::byte* to, int64_t count, int64_t stride) {
  for (int64_t i = 0; i < count; ++i) std::memcpy(to + i * kWidth, from + i * stride * kWidth, kWidth);
}

/// The same walk over as few axes as possible, and at least one.
Walk coalesced(const Walk& walk) {
  Walk result{{}, {}, walk.offset};
  for (size_t i = 0; i < walk.extents.size(); ++i) {
    if (walk.extents[i] == 1) continue;
    if (!result.extents.empty() && result.strides.back() == walk.extents[i] * walk.strides[i]) {
      result.extents.back() *= walk.extents[i];
      result.strides.back() = walk.strides[i];
    } else {
      result.extents.push_back(walk.extents[i]);
      result.strides.push_back(walk.strides[i]);
    }
  }
  return result.extents.empty() ? Walk{{1}, {1}, walk.offset} : result;
}

/// Takes the innermost axis off a walk, and gives its extent and stride.
std::pair<int64_t, int64_t> pop_axis(Walk& walk) {
  const std::pair axis(walk.extents.back(), walk.strides.back());
  walk.extents.pop_back();
  walk.strides.pop_back();
  return axis;
}

/// Copies runs that start along `outer`, whose first axis is the source's last, as in a filter that changes its layout.
/// Several places of that axis go together, so that each cache line of the source is fetched once.
void copy_in_blocks(const Copier& copier, Walk outer, int64_t count, int64_t stride) {
  constexpr int64_t kBlock = 16;
  const int64_t length = std::exchange(outer.extents[0], 1);
  const int64_t step = extent_product(outer.extents, 0, outer.extents.size()) * count;
  for (int64_t first = 0; first < length; first += kBlock) {
    int64_t to = 0;
    outer.for_each([&](int64_t from) {
      for (int64_t i = first; i < std::min(first + kBlock, length); ++i)
        copier.copy(from + i, to + i * step, count, stride);
      to += count;
    });
  }
}

}  // namespace

Copier::Copier(const Tensor& source, Tensor& target)
    : source_(source),
      target_(target),
      read_(source.bytes().data()),
      write_(target.mutable_bytes().data()),
      width_(bit_width(source.dtype()) / 8) {
  if (source.dtype() != target.dtype()) {
    fail("the element types {} and {} differ", to_string(target.dtype()), to_string(source.dtype()));
  }
}

void Copier::copy(int64_t from, int64_t to, int64_t count, int64_t stride) const {
  if (width_ == 0) {
    for (int64_t i = 0; i < count; ++i) {
      if (source_.dtype() == DType::kString) {
        target_.mutable_strings()[to + i] = source_.strings()[from + i * stride];
      } else {
        target_.set_code(to + i, source_.code(from + i * stride));
      }
    }
    return;
  }
  const std::byte* first = read_ + from * width_;
  std::byte* place = write_ + to * width_;
  if (stride == 1 && count > 1) {
    std::memcpy(place, first, count * width_);
    return;
  }
  switch (width_) {
    case 1: return copy_strided<1>(first, place, count, stride);
    case 2: return copy_strided<2>(first, place, count, stride);
    case 4: return copy_strided<4>(first, place, count, stride);
    case 8: return copy_strided<8>(first, place, count, stride);
    default: return copy_strided<16>(first, place, count, stride);
  }
}

Walk Walk::over(const Extents& extents) { return {extents, strides_of(extents)}; }

void Walk::narrow(size_t axis, int64_t first, int64_t count, int64_t step) {
  extents[axis] = count;
  if (count > 0) offset += first * strides[axis];
  if (count > 1) strides[axis] *= step;
}

Walk Walk::permuted(std::span<const size_t> order) const {
  Walk result{{}, {}, offset};
  for (const size_t axis : order) {
    result.extents.push_back(extents[axis]);
    result.strides.push_back(strides[axis]);
  }
  return result;
}

void Walk::for_each(FunctionRef<void(int64_t)> visit) const {
  if (std::ranges::count(extents, 0) > 0) return;
  Extents index(extents.size());
  for (int64_t position = offset;;) {
    visit(position);
    size_t axis = extents.size();
    for (; axis > 0 && ++index[axis - 1] == extents[axis - 1]; --axis) {
      position -= (extents[axis - 1] - 1) * strides[axis - 1];
      index[axis - 1] = 0;
    }
    if (axis == 0) return;
    position += strides[axis - 1];
  }
}

Tensor collect(const Tensor& source, const Walk& walk, Extents extents) {
  Tensor target = Tensor::allocate(source.dtype(), std::move(extents));
  if (target.size() == 0) return target;
  Walk outer = coalesced(walk);
  const std::pair<int64_t, int64_t> inner = pop_axis(outer);
  const int64_t count = inner.first;
  const int64_t stride = inner.second;
  const int64_t width = bit_width(source.dtype()) / 8;
  int64_t filled = 0;
  if (width > 0 && width <= 8 && !outer.extents.empty() && outer.strides.back() == 1 &&
      outer.extents.back() == stride) {
    pop_axis(outer);
    outer.for_each([&](int64_t from) {
      kernels::transpose(source.bytes().data() + from * width, target.mutable_bytes().data() + filled * width, count,
                         stride, width);
      filled += count * stride;
    });
    return target;
  }
  const Copier copier(source, target);
  if (outer.extents.size() > 1 && outer.strides[0] == 1) {
    copy_in_blocks(copier, std::move(outer), count, stride);
    return target;
  }
  outer.for_each([&](int64_t from) {
    copier.copy(from, filled, count, stride);
    filled += count;
  });
  return target;
}

std::vector<Dim> collect(std::span<const Dim> elements, const Walk& walk) {
  std::vector<Dim> result;
  walk.for_each([&](int64_t position) { result.push_back(elements[position]); });
  return result;
}

Tensor take(const Tensor& source, size_t axis, std::span<const int64_t> positions, const Tensor& fill) {
  Extents extents = source.extents();
  const int64_t length = std::exchange(extents[axis], std::ssize(positions));
  Tensor target = Tensor::allocate(source.dtype(), extents);
  if (target.size() == 0) return target;
  const int64_t inner = extent_product(extents, axis + 1, extents.size());
  const Copier copier(source, target);
  const Copier filler(fill ? fill : source, target);
  for (int64_t block = 0, to = 0; to < target.size(); ++block) {
    for (const int64_t position : positions) {
      if (position < 0) {
        filler.copy(0, to, inner, 0);
      } else {
        copier.copy((block * length + position) * inner, to, inner);
      }
      to += inner;
    }
  }
  return target;
}

Tensor concatenate(std::span<const Tensor> parts, size_t axis) {
  Extents extents = parts[0].extents();
  Dim length = 0;
  for (const Tensor& part : parts) {
    if (part.rank() == parts[0].rank()) extents[axis] = part.extents()[axis];
    if (part.extents() != extents) fail("cannot join {} and {}", to_string(parts[0].type()), to_string(part.type()));
    length = length + extents[axis];
  }
  extents[axis] = length.lowest();
  Tensor target = Tensor::allocate(parts[0].dtype(), extents);
  if (target.size() == 0) return target;
  const int64_t blocks = extent_product(extents, 0, axis);
  int64_t start = 0;
  for (const Tensor& part : parts) {
    const Copier copier(part, target);
    const int64_t run = part.size() / blocks;
    for (int64_t i = 0; i < blocks; ++i) copier.copy(i * run, i * (target.size() / blocks) + start, run);
    start += run;
  }
  return target;
}

Tensor stack(std::vector<Tensor> parts, int64_t axis) {
  for (Tensor& part : parts) {
    Extents extents = part.extents();
    extents.insert(extents.begin() + normalize_axis(axis, extents.size() + 1), 1);
    part = part.loaded().reshaped(std::move(extents));
  }
  return concatenate(parts, normalize_axis(axis, parts[0].rank()));
}

Tensor slice_along(const Tensor& source, size_t axis, int64_t first, int64_t count) {
  Walk walk = Walk::over(source.extents());
  walk.narrow(axis, first, count);
  return collect(source, walk, walk.extents);
}

Tensor pick_along(const Tensor& source, size_t axis, int64_t position) {
  Extents extents = source.extents();
  extents.erase(extents.begin() + axis);
  return slice_along(source, axis, position, 1).reshaped(std::move(extents));
}

Tensor zero_of(DType dtype) {
  Tensor zero = Tensor::allocate(dtype, {});
  std::ranges::fill(zero.mutable_bytes(), std::byte{0});
  return zero;
}

Tensor mutable_copy(const Tensor& source) { return collect(source, Walk::over(source.extents()), source.extents()); }

}  // namespace regraft::onnx
