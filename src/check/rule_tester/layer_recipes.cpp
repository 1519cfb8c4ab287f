// Products, convolutions, pools, normalizations, and operators on images.

#include <algorithm>

#include "check/rule_tester/draft.h"

namespace regraft::tester {
namespace {

using enum DType;

Extents joined(Extents front, const Extents& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

Integers draw_list(Dice& dice, size_t count, int64_t usual, int64_t highest, int64_t share) {
  Integers list(count, usual);
  if (dice.percent(share)) std::ranges::generate(list, [&] { return dice.between(usual, highest); });
  return list;
}

/// Quantized data gets weights and a bias as TFLite's converter makes them.
void weights_and_bias(Draft& node, size_t weights, size_t bias, const Extents& shape, int64_t axis, int64_t channels) {
  const Value* data = node.first_data();
  if (data == nullptr || !data->type.quantization) {
    node.data(weights, shape);
    node.data(bias, {channels});
    return;
  }
  const DType dtype = data->type.dtype;
  const size_t count = dtype != kU8 && channels > 1 && node.dice.percent(50) ? channels : 1;
  Quantization own{std::vector<float>(count), Integers(count, dtype == kU8 ? node.dice.between(100, 150) : 0),
                   count > 1 ? axis : 0};
  for (float& scale : own.scales) scale = static_cast<float>(node.dice.real(0.002, 0.02));
  Quantization sums{own.scales, Integers(count, 0), 0};
  for (float& scale : sums.scales) scale *= data->type.quantization->scales[0];
  node.operand(weights, {dtype == kU8 ? kU8 : kI8, shape, {}, std::make_shared<const Quantization>(own)});
  node.operand(
      bias, {dtype == kI16 ? kI64 : kI32, {channels}, {}, std::make_shared<const Quantization>(sums), Range::kPlain});
}

void multiply_matrices(Draft& node) {
  Dice& dice = node.dice;
  Theme& theme = node.theme;
  const bool is_flat = node.is("Gemm tf.MatMul");
  const auto flips = [&](std::initializer_list<const char*> names) {
    return std::ranges::any_of(names,
                               [&](const char* name) { return node.op.find_attribute(name) && node.flag(name); });
  };
  const bool flips_a = flips({"transA", "transpose_a", "adj_x"});
  const bool flips_b = flips({"transB", "transpose_b", "adj_y"});
  const Extents wished = is_flat ? node.shape_of_rank(2, 2) : node.shape_of_rank(node.is_onnx() ? 1 : 2, 4);
  Extents a = wished;
  a.back() = theme.size();
  if (flips_a) std::swap(a.back(), a.end()[-2]);
  node.shares_quantization = false;
  a = node.data(0, a);
  if (a.size() < (flips_a ? 2 : 1)) return;
  Extents b{a.end()[flips_a ? -2 : -1], wished.back()};
  if (flips_b) std::swap(b[0], b[1]);
  if (!is_flat && dice.percent(40)) {
    const Extents batch(a.begin(), a.end() - std::min<int64_t>(2, std::ssize(a)));
    b = joined(dice.percent(60) ? batch : theme.broadcasting(batch), b);
  } else if (node.is("onnx.MatMul") && dice.percent(12)) {
    b.pop_back();
  }
  b = node.data(1, b);
  if (a.size() == 2 && b.size() == 2) node.data(2, theme.broadcasting({a[flips_a ? 1 : 0], b[flips_b ? 0 : 1]}));
}

void fully_connected(Draft& node) {
  const Extents x = node.data(0, 2, 4);
  if (x.empty()) return;
  const int64_t units = node.theme.positive_size();
  weights_and_bias(node, 1, 2, {units, x.back()}, 0, units);
  node.flag("keep_num_dims");
}

void einsum(Draft& node) {
  static constexpr std::string_view kEquations[2][4] = {{"ij->ji", "ij->i", "ii->i", "ijk->kj"},
                                                        {"ij,jk->ik", "bij,bjk->bik", "bij,kj->bik", "i,j->ij"}};
  if (node.operand_count() > 2) return;
  const auto equation = node.set("equation", std::string(node.dice.among(kEquations[node.operand_count() / 2])));
  const Extents sizes = node.theme.shape(26);
  Extents shape;
  size_t index = 0;
  for (const char letter : equation.substr(0, equation.find('-')) + ',') {
    if (letter >= 'a' && letter <= 'z') shape.push_back(sizes[letter - 'a']);
    if (letter == ',') node.data(index++, std::exchange(shape, {}));
  }
}

/// An operand with a batch, channels and spatial axes, in the node's layout.
struct Image {
  Image(Draft& made, size_t index, int64_t spatial_rank) : node(made) {
    const bool may_choose = spatial_rank == 2 && node.dice.percent(25);
    const auto format = node.set<std::string>("data_format", spatial_rank == 3 ? "NDHWC"
                                                             : may_choose      ? "NCHW"
                                                                               : "NHWC");
    is_channels_last = !node.is_onnx() && format.ends_with('C');
    Extents shape =
        spatial_rank > 0 ? node.shape_of_rank(spatial_rank + 2, spatial_rank + 2) : node.shape_of_rank(3, 4);
    if (node.dice.percent(60)) shape[0] = 1;
    shape = node.data(index, shape);
    if (shape.size() < 3 || (spatial_rank > 0 && std::ssize(shape) != spatial_rank + 2)) return;
    batch = shape[0];
    channels = is_channels_last ? shape.back() : shape[1];
    sizes.assign(shape.begin() + (is_channels_last ? 1 : 2), shape.end() - (is_channels_last ? 1 : 0));
  }

  /// A list with an item for each axis.
  Integers laid_out(int64_t first, int64_t channel, const Integers& spatial) const {
    return is_channels_last ? joined(joined({first}, spatial), {channel}) : joined({first, channel}, spatial);
  }

  Draft& node;
  bool is_channels_last;
  int64_t batch = 0;
  int64_t channels = 0;

  /// Empty if the operand is no image.
  Extents sizes;
};

int64_t spatial_rank_of(const Draft& node) {
  if (node.is_onnx()) return 0;
  return node.op.name.find("3D") != std::string::npos ? 3 : 2;
}

/// Writes how a kernel slides in each dialect's spelling, and gives the kernel.
struct Window {
  explicit Window(const Image& image) {
    Draft& node = image.node;
    Dice& dice = node.dice;
    const size_t rank = image.sizes.size();
    const bool is_unit = dice.percent(15);
    for (const int64_t size : image.sizes)
      kernel.push_back(is_unit ? 1 : dice.between(1, std::min<int64_t>(size + 1, 3)));
    strides = draw_list(dice, rank, 1, dice.pick({2, 3, 5}), 45);
    const Integers dilations = draw_list(dice, rank, 1, 2, 20);
    if (node.is_onnx()) {
      kernel =
          node.is("Conv ConvTranspose") ? node.set("kernel_shape", kernel, kernel) : node.set("kernel_shape", kernel);
      node.set("strides", strides, Integers(rank, 1));
      node.set("dilations", dilations, Integers(rank, 1));
      const std::string mode = dice.percent(75) ? "NOTSET" : dice.pick({"VALID", "SAME_UPPER", "SAME_LOWER"});
      Integers pads = draw_list(dice, 2 * rank, 0, 2, 50);
      for (size_t i = 0; i < pads.size() && kernel.size() == rank; ++i)
        pads[i] = std::min(pads[i], kernel[i % rank] - 1);
      if (node.set<std::string>("auto_pad", mode, "NOTSET") == "NOTSET") node.set("pads", pads, Integers(2 * rank, 0));
      return;
    }
    const bool is_explicit = node.op.find_attribute("explicit_paddings") != nullptr && dice.percent(15);
    padding = node.set<std::string>("padding", is_explicit ? "EXPLICIT" : dice.pick({"SAME", "VALID"}));
    if (padding == "EXPLICIT") {
      Integers pads;
      for (const int64_t size : image.laid_out(1, 1, kernel)) pads = joined(pads, {dice.below(size), dice.below(size)});
      node.set("explicit_paddings", pads);
    }
    node.set("ksize", image.laid_out(1, 1, kernel));
    node.set("strides", image.laid_out(1, 1, strides));
    node.set("dilations", image.laid_out(1, 1, dilations), Integers(rank + 2, 1));
    node.set("filter_height", kernel[0]);
    node.set("filter_width", kernel[1]);
    for (size_t i = 0; i < rank; ++i) {
      const std::string axis(1, "dhw"[3 - rank + i]);
      strides[i] = node.set("stride_" + axis, strides[i]);
      node.set<int64_t>("dilation_" + axis + "_factor", dilations[i], 1);
    }
  }

  Integers kernel;
  Integers strides;
  std::string padding;
};

int64_t draw_groups(Draft& node, int64_t channels) {
  return node.dice.percent(70) || channels == 0 ? 1 : (channels % 2 == 0 && node.dice.percent(50) ? 2 : channels);
}

void convolve(Draft& node) {
  const Image image(node, 0, spatial_rank_of(node));
  if (image.sizes.empty()) return;
  const Integers kernel = Window(image).kernel;
  const int64_t inputs = image.channels;
  const int64_t each = node.dice.percent(50) ? node.theme.positive_size() : node.dice.between(1, 2);
  const int64_t groups =
      std::max<int64_t>(1, node.is_onnx() ? node.set<int64_t>("group", draw_groups(node, inputs), 1) : 1);
  if (node.is("Conv")) {
    weights_and_bias(node, 1, 2, joined({each * groups, inputs / groups}, kernel), 0, each * groups);
  } else if (node.is("ConvTranspose")) {
    weights_and_bias(node, 1, 2, joined({inputs, each}, kernel), 1, each * groups);
  } else if (node.is("CONV_2D")) {
    weights_and_bias(node, 1, 2, image.laid_out(each, inputs, kernel), 0, each);
  } else if (node.is("DEPTHWISE_CONV_2D")) {
    const int64_t outputs = inputs * node.dice.pick({1, 1, 2});
    weights_and_bias(node, 1, 2, image.laid_out(1, outputs, kernel), 3, outputs);
  } else {
    weights_and_bias(node, 1, 2, joined(kernel, {inputs, each}), 0, each);
  }
}

void convolve_backwards(Draft& node) {
  const Image image(node, 2, spatial_rank_of(node));
  if (image.sizes.empty()) return;
  const Window window(image);
  const int64_t outputs = node.theme.positive_size();
  Extents sizes = image.sizes;
  for (size_t i = 0; i < sizes.size(); ++i) {
    sizes[i] = (sizes[i] - 1) * window.strides[i] + (window.padding == "SAME" ? 1 : window.kernel[i]) +
               node.dice.below(window.strides[i]);
  }
  node.integers(0, image.laid_out(image.batch, outputs, sizes));
  const Extents shape = node.is("TRANSPOSE_CONV") ? image.laid_out(outputs, image.channels, window.kernel)
                                                  : joined(window.kernel, {outputs, image.channels});
  weights_and_bias(node, 1, 3, shape, 0, outputs);
}

void pool(Draft& node) {
  const Image image(node, 0, spatial_rank_of(node));
  if (image.sizes.empty()) return;
  const Window window(image);
  node.integers(1, image.laid_out(1, 1, window.kernel));
  node.integers(2, image.laid_out(1, 1, window.strides));
}

void normalize_channels(Draft& node) {
  const int64_t channels = node.is_onnx() ? joined(node.data(0, 2, 4), {1, 1})[1] : Image(node, 0, 2).channels;
  for (size_t i = 1; i < node.operand_count(); ++i)
    node.data(i, {channels}, i == 4 ? Range::kPositive : Range::kConstant);
  node.set<int64_t>("is_training", node.dice.percent(25) ? 1 : 0);
  node.set<int64_t>("num_groups", std::max<int64_t>(1, draw_groups(node, channels)));
  node.attribute("exponential_avg_factor", std::nullopt);
  if (node.is_onnx()) node.result_count = 1;
}

void normalize_layer(Draft& node) {
  const Extents x = node.data(0, 1, 4);
  const int64_t rank = std::ssize(x);
  const int64_t axis = node.set<int64_t>("axis", node.dice.percent(60) ? -1 : node.theme.axis(rank), -1);
  if (axis < -rank || axis >= rank) return;
  const Extents shape(x.begin() + (axis + rank) % rank, x.end());
  node.data(1, shape);
  node.data(2, shape);
}

void add_bias(Draft& node) {
  const Extents x = node.data(0, 2, 5);
  const bool is_first =
      node.is("BiasAdd") && node.set<std::string>("data_format", node.dice.pick({"NHWC", "NHWC", "NCHW"})) == "NCHW";
  if (x.size() >= 2) node.data(1, {is_first ? x[1] : x.back()});
}

void recur(Draft& node) {
  const Extents x = node.data(0, 3, 3);
  if (x.size() != 3) return;
  const int64_t hidden = node.set("hidden_size", node.dice.between(1, 3));
  const int64_t ways =
      node.set<std::string>("direction", node.dice.pick({"forward", "reverse", "bidirectional"})) == "bidirectional"
          ? 2
          : 1;
  const int64_t rows = hidden * (node.is("LSTM") ? 4 : (node.is("GRU") ? 3 : 1));
  node.data(1, {ways, rows, x[2]}, Range::kPlain);
  node.data(2, {ways, rows, hidden}, Range::kPlain);
  node.data(3, {ways, 2 * rows}, Range::kPlain);
  node.reals(4, kI32, {static_cast<double>(x[0]), 1}, {x[1]});
  node.data(5, {ways, x[1], hidden});
  node.data(6, {ways, x[1], hidden});
  node.data(7, {ways, 3 * hidden}, Range::kPlain);
  node.attribute("clip", std::nullopt);
}

void resize(Draft& node) {
  Dice& dice = node.dice;
  const Image image(node, 0, 2);
  const int64_t factor = dice.pick({0, 0, 1, 2, 2, 4});
  const bool aligns = node.op.find_attribute("align_corners") != nullptr && node.flag("align_corners");
  node.set<int64_t>("half_pixel_centers", aligns ? 0 : dice.below(2), 0);
  Extents sizes = image.sizes;
  for (int64_t& size : sizes)
    size = factor == 0 ? dice.between(1, 7) : (aligns ? factor * (size - 1) + 1 : factor * size);
  if (!node.is_onnx()) {
    node.integers(1, sizes);
    return;
  }
  node.reals(1, kF32, {0}, {0});
  node.reals(2, kF32, {1, 1, dice.pick({1.0, 2.0, 0.5}), dice.pick({1.0, 2.0, 1.5})}, {node.has(3) ? 0 : 4});
  node.integers(3, image.laid_out(image.batch, image.channels, sizes));
  node.attribute("axes", std::nullopt);
}

void move_depth(Draft& node) {
  const auto format = node.set<std::string>("data_format", node.dice.pick({"NHWC", "NHWC", "NCHW"}));
  const bool is_last = !node.is_onnx() && (node.op.find_attribute("data_format") == nullptr || format == "NHWC");
  const bool to_space = node.is("DepthToSpace DEPTH_TO_SPACE");
  Extents shape(4);
  for (int64_t i = 0; i < 4; ++i) {
    const bool is_depth = i == (is_last ? 3 : 1);
    shape[i] = node.dice.between(1, 2) * (i == 0 || is_depth != to_space ? 1 : (to_space ? 4 : 2));
  }
  node.data(0, shape);
  node.set<int64_t>("blocksize", 2);
  node.set<int64_t>("block_size", 2);
}

void move_batch(Draft& node) {
  Dice& dice = node.dice;
  const bool to_space = node.is("BatchToSpaceND BATCH_TO_SPACE_ND");
  Extents shape = node.shape_of_rank(3, 4);
  Integers block = draw_list(dice, shape.size() - 2, 1, 2, 100);
  if (to_space) shape[0] = product(block) * dice.between(1, 2);
  const Extents x = node.data(0, shape);
  if (x.size() != shape.size()) return;
  block = node.integers(1, block);
  Integers amounts = draw_list(dice, 2 * block.size(), 0, to_space ? 1 : 2, 60);
  for (size_t i = 0; i < block.size() && !to_space; ++i) {
    if (block[i] > 0)
      amounts[2 * i + 1] += (block[i] - (x[i + 1] + amounts[2 * i] + amounts[2 * i + 1]) % block[i]) % block[i];
  }
  node.integers(2, amounts, {std::ssize(block), 2});
}

constexpr Recipe kRecipes[] = {
    {"MatMul Gemm BatchMatMul BatchMatMulV2 BatchMatMulV3 BATCH_MATMUL", multiply_matrices},
    {"FULLY_CONNECTED", fully_connected},
    {"Einsum", einsum},
    {"Conv ConvTranspose Conv2D Conv3D DepthwiseConv2dNative CONV_2D CONV_3D DEPTHWISE_CONV_2D", convolve},
    {"Conv2DBackpropInput Conv3DBackpropInputV2 TRANSPOSE_CONV", convolve_backwards},
    {"MaxPool AveragePool LpPool AvgPool MaxPoolV2 MaxPool3D AvgPool3D MAX_POOL_2D AVERAGE_POOL_2D L2_POOL_2D", pool},
    {"GlobalAveragePool GlobalMaxPool GlobalLpPool", [](Draft& node) { node.data(0, 3, 4); }},
    {"LRN LOCAL_RESPONSE_NORMALIZATION",
     [](Draft& node) {
       node.data(0, 4, 4);
       for (const char* name : {"alpha", "beta", "bias"}) node.set(name, node.dice.pick({0.5, 0.75, 1.0}));
     }},
    {"BatchNormalization InstanceNormalization GroupNormalization FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3",
     normalize_channels},
    {"LayerNormalization RMSNormalization", normalize_layer},
    {"BiasAdd BiasAddV1", add_bias},
    {"onnx.LSTM onnx.GRU onnx.RNN", recur},
    {"Resize ResizeBilinear ResizeNearestNeighbor RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR", resize},
    {"DepthToSpace SpaceToDepth DEPTH_TO_SPACE SPACE_TO_DEPTH", move_depth},
    {"SpaceToBatchND BatchToSpaceND SPACE_TO_BATCH_ND BATCH_TO_SPACE_ND", move_batch},
};

}  // namespace

std::span<const Recipe> layer_recipes() { return kRecipes; }

}  // namespace regraft::tester
