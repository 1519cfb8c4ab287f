#include "check/sample_inputs.h"

#include <algorithm>
#include <cctype>
#include <random>
#include <unordered_map>

#include "check/index_limit.h"
#include "support/error.h"
#include "support/text.h"

namespace regraft {
namespace {

using Elements = InputSampler::Elements;
using Sizes = std::vector<int64_t>;

constexpr int64_t kMostElements = int64_t{1} << 28;
constexpr size_t kMostRelatedDims = 5;
constexpr int64_t kSmallSizes[InputSampler::kRounds][7] = {{2, 3, 5, 7, 4, 6, 8}, {1, 7, 8, 9, 6, 10, 11}};
constexpr int64_t kImageSizes[][InputSampler::kRounds] = {{32, 64}, {224, 256}, {4000, 6400}};

/// The standard fixes the engine's output, but not that of its distributions.
double uniform(std::mt19937_64& random, double low, double high) {
  return low + (high - low) * static_cast<double>(random() >> 11U) * 0x1p-53;
}

double draw(std::mt19937_64& random, DType dtype, Elements elements) {
  if (is_float(dtype) && elements == Elements::kWide && random() % 4 == 0) return uniform(random, -12, 12);
  if (is_float(dtype)) return elements < Elements::kPositive ? uniform(random, -2, 2) : uniform(random, 0.1, 1);
  if (elements >= Elements::kPositive) return elements == Elements::kPositive ? 1 : 0;
  if (elements == Elements::kBinary || dtype == DType::kBool) return random() % 4 == 0 ? 0 : 1;
  return is_signed_integer(dtype) ? static_cast<double>(random() % 13) - 3 : static_cast<double>(random() % 10);
}

/// Every stored number is a valid value, and a few small ones would say little.
double draw_quantized(std::mt19937_64& random, const Type& type, Elements elements) {
  const int64_t count = int64_t{1} << std::min(bit_width(type.dtype), 16);
  const int64_t end = is_signed_integer(type.dtype) ? count / 2 : count;
  const int64_t above_zero = std::clamp(type.quantization->zero_points[0], end - count, end - 2) + 1;
  const int64_t first = elements < Elements::kPositive ? end - count : above_zero;
  return static_cast<double>(first + static_cast<int64_t>(random() % static_cast<uint64_t>(end - first)));
}

bool is_mask(const Value& value) {
  std::string name(value.name);
  std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return name.find("mask") != std::string::npos;
}

Tensor changed(const Tensor& usual) {
  const Tensor loaded = usual.loaded();
  Tensor tensor = Tensor::allocate(usual.dtype(), usual.extents());
  for (int64_t i = 0; i < tensor.size(); ++i) tensor.set_number(i, loaded.number(i) * 0.75);
  return tensor;
}

/// A decoder's mask is as long as its cache and its new tokens together.
void add_sums(const Sizes& sizes, size_t total, std::vector<Sizes>& choices) {
  for (size_t a = sizes.size(); a-- > 0;) {
    if (a == total) continue;
    for (size_t b = a; b-- > 0;) {
      if (b != total) choices.emplace_back(sizes)[total] = sizes[a] + sizes[b];
    }
    choices.emplace_back(sizes)[total] = sizes[a] + 1;
  }
}

}  // namespace

int64_t small_size(int round, size_t index) { return kSmallSizes[round][index % std::size(kSmallSizes[0])]; }

Tensor random_tensor(const Value& value, DType dtype, const Extents& extents, Elements elements, uint64_t seed) {
  const Dim count = element_count(shape_of(extents));
  if (!count.is_static() || count.value() > kMostElements) {
    fail("the input '{}' would have more than {} elements", printable(value.name), kMostElements);
  }
  std::mt19937_64 random(seed);
  const bool mask = is_mask(value);
  const int64_t limit = is_integer(dtype) && elements <= Elements::kWide ? index_limit(value) : 0;
  Tensor tensor = Tensor::allocate(dtype, extents);
  for (int64_t i = 0; i < tensor.size(); ++i) {
    if (dtype == DType::kString) {
      tensor.mutable_strings()[i] = std::string(1, static_cast<char>('a' + random() % 4));
    } else if (value.type.quantization && is_integer(dtype)) {
      tensor.set_number(i, draw_quantized(random, value.type, elements));
    } else if (limit > 0 && !mask) {
      tensor.set_integer(i, static_cast<int64_t>(random() % static_cast<uint64_t>(limit)));
    } else {
      tensor.set_number(i, draw(random, mask ? DType::kBool : dtype, elements));
    }
  }
  return tensor;
}

InputSampler::InputSampler(const Model& model) {
  std::unordered_map<std::string, size_t> places;
  for (const Value* value : model.graph().inputs()) {
    Input& input = inputs_.emplace_back(Input{value, {}});
    if (value->default_value) continue;
    const Type& type = value->type;
    if (!type.is_tensor() || !type.shape || type.dtype == DType::kUnknown || type.dtype == DType::kC128) {
      fail("cannot make up the input '{}', which is {}{}", printable(value->name), to_string(type),
           type.is_tensor() && !type.shape ? " of unknown rank" : "");
    }
    const bool declared = value->declared && value->declared->rank() == type.rank();
    for (size_t axis = 0; axis < type.shape->size(); ++axis) {
      const Dim dim = (*type.shape)[axis];
      if (dim.is_static()) continue;
      const size_t next = free_dims_.size();
      input.free_dims.push_back(dim.is_unknown() ? next : places.emplace(to_string(dim), next).first->second);
      if (input.free_dims.back() != next) continue;
      const std::optional<std::string_view> name =
          declared ? value->declared->shape.value_or(Shape())[axis].name() : dim.name();
      free_dims_.push_back({name ? std::string(*name) : std::to_string(axis), axis});
    }
  }
}

std::vector<Sizes> InputSampler::size_choices(int round) const {
  Sizes distinct;
  std::vector<size_t> group_of;
  std::vector<std::string_view> labels;
  std::unordered_map<std::string_view, size_t> groups;
  for (const FreeDim& dim : free_dims_) {
    distinct.push_back(small_size(round, distinct.size()));
    group_of.push_back(groups.emplace(dim.label, groups.size()).first->second);
    if (labels.size() < groups.size()) labels.emplace_back(dim.label);
  }

  // Each of these gives a size to each group of dimensions that have one label.
  std::vector<Sizes> grouped{Sizes(distinct.begin(), distinct.begin() + std::ssize(labels))};
  const Sizes base = grouped[0];
  for (const bool named_like_a_sum : {true, false}) {
    for (size_t i = 0; i < labels.size() && labels.size() <= kMostRelatedDims; ++i) {
      const bool sum = labels[i].find("total") != std::string::npos || labels[i].find('+') != std::string::npos;
      if (sum == named_like_a_sum) add_sums(base, i, grouped);
    }
  }
  grouped.emplace_back(labels.size(), 2 + round);
  grouped.emplace_back(labels.size(), 1);

  std::vector<Sizes> choices{distinct};
  for (const Sizes& sizes : grouped) {
    Sizes& choice = choices.emplace_back();
    for (const size_t group : group_of) choice.push_back(sizes[group]);
  }
  for (const auto& large : kImageSizes) {
    Sizes& choice = choices.emplace_back();
    for (const FreeDim& dim : free_dims_) choice.push_back(dim.axis == 0 ? small_size(round, 0) : large[round]);
    // The largest is for sound, which has one long axis.
    if (&large == &kImageSizes[2] && std::ranges::count(choice, large[round]) != 1) choices.pop_back();
  }
  return choices;
}

std::vector<InputSampler::Recipe> InputSampler::recipes(int round) const {
  const bool has_integers = std::ranges::any_of(
      inputs_, [](const Input& input) { return !input.value->default_value && is_integer(input.value->type.dtype); });
  const std::vector<Sizes> choices = size_choices(round);
  std::vector<Recipe> all;
  const auto add = [&all](Recipe recipe) {
    if (std::ranges::find(all, recipe) == all.end()) all.push_back(std::move(recipe));
  };
  for (const Sizes& sizes : choices) {
    add({sizes, first_choice(round)});
    if (has_integers) add({sizes, Elements::kBinary});
  }
  for (const Sizes& sizes : choices) {
    add({sizes, Elements::kPositive});
    if (has_integers) add({sizes, Elements::kZeros});
  }
  return all;
}

NamedTensors InputSampler::make(const Recipe& recipe, int round) const {
  std::mt19937_64 seeds(round);
  NamedTensors tensors;
  for (const auto& [value, free_dims] : inputs_) {
    if (const Tensor& usual = value->default_value) {
      if (round > 0 && is_float(usual.dtype())) tensors.emplace_back(value->name, changed(usual));
      continue;
    }
    Extents extents;
    auto next = free_dims.begin();
    for (const Dim dim : value->type.shape.value_or(Shape())) {
      extents.push_back(dim.is_static() ? dim.value() : recipe.sizes[*next++]);
    }
    tensors.emplace_back(value->name, random_tensor(*value, value->type.dtype, extents, recipe.elements, seeds()));
  }
  return tensors;
}

}  // namespace regraft
