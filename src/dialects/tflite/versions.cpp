#include "dialects/tflite/versions.h"

#include <algorithm>

#include "ir/dialect.h"

namespace regraft::tfl {
namespace {

using enum DType;

/// What versions depend on. An omitted operand has no dtype and rank 0.
class Usage {
 public:
  explicit Usage(const Node& node) : node_(node) {}

  bool takes(DType dtype, size_t operand = 0) const { return type(node_.operand(operand)).dtype == dtype; }
  bool gives(DType dtype, size_t result = 0) const { return type(node_.result(result)).dtype == dtype; }
  bool touches(DType dtype) const { return takes(dtype) || gives(dtype); }
  bool has_operand(size_t operand) const { return node_.operand(operand) != nullptr; }
  int64_t rank(size_t operand = 0) const { return type(node_.operand(operand)).rank().value_or(0); }
  bool is_quantized() const { return type(node_.operand(0)).quantization != nullptr; }
  bool is_per_channel(size_t operand) const { return scale_count(node_.operand(operand)) > 1; }
  bool gives_per_channel() const { return scale_count(node_.result()) > 1; }

  /// Float data with int8 weights.
  bool is_hybrid(size_t weights = 1) const { return takes(kF32) && takes(kI8, weights); }
  bool broadcasts_past_rank_4() const {
    return std::max(rank(0), rank(1)) > 4 && type(node_.operand(0)).shape != type(node_.operand(1)).shape;
  }

  bool is_grouped() const {
    if (rank(0) != 4 || rank(1) != 4) return false;
    return equal(node_.operand(0)->type.shape->back(), node_.operand(1)->type.shape->back()) == Answer::kNo;
  }

  bool scales_up() const {
    const auto scale = [](const Value* value) {
      return scale_count(value) > 0 ? value->type.quantization->scales[0] : 0;
    };
    return scale(node_.result()) != 0 && scale(node_.operand(0)) * scale(node_.operand(1)) / scale(node_.result()) >= 1;
  }

  /// Whether the option differs from its default.
  bool sets(std::string_view option) const {
    const AttributeValue* written = node_.find_attribute(option);
    const std::optional<AttributeValue> usual = node_.op().dialect->default_attribute(node_, option);
    return written != nullptr && !(usual && identical(*written, *usual));
  }
  bool is_asymmetric() const { return sets("asymmetric_quantize_inputs"); }

 private:
  static const Type& type(const Value* value) {
    static const Type kNone;
    return value != nullptr ? value->type : kNone;
  }
  static size_t scale_count(const Value* value) {
    return type(value).quantization ? value->type.quantization->scales.size() : 0;
  }

  const Node& node_;
};

template <DType... kDTypes>
bool takes(const Usage& usage) {
  return (usage.takes(kDTypes) || ...);
}

template <DType... kDTypes>
bool touches(const Usage& usage) {
  return (usage.touches(kDTypes) || ...);
}

template <size_t kOperand, DType... kDTypes>
bool takes_at(const Usage& usage) {
  return (usage.takes(kDTypes, kOperand) || ...);
}

template <int64_t kRank>
bool exceeds_rank(const Usage& usage) {
  return usage.rank() > kRank;
}

bool has_bias_type(const Usage& usage) { return usage.takes(kI16) && usage.sets("quantized_bias_type"); }

struct Requirement {
  std::string_view operators;
  int version;
  bool (*holds)(const Usage&);
};

/// For each operator, the first that holds counts. Without any, the version is 1.
constexpr Requirement kRequirements[] = {
    {"CONV_2D", 8, has_bias_type},
    {"CONV_2D", 6, [](const Usage& usage) { return usage.is_grouped(); }},
    {"CONV_2D DEPTHWISE_CONV_2D", 7, [](const Usage& usage) { return usage.takes(kI8) && usage.takes(kI4, 1); }},
    {"CONV_2D", 4, takes<kI16>},
    {"DEPTHWISE_CONV_2D", 5, takes<kI16>},
    {"CONV_2D DEPTHWISE_CONV_2D", 3, takes<kI8>},
    {"CONV_2D", 5, [](const Usage& usage) { return usage.is_hybrid() && usage.is_per_channel(1); }},
    {"CONV_2D", 2, [](const Usage& usage) { return usage.is_hybrid(); }},
    {"DEPTHWISE_CONV_2D", 6, [](const Usage& usage) { return usage.is_hybrid() && usage.is_per_channel(1); }},
    {"DEPTHWISE_CONV_2D", 4, [](const Usage& usage) { return usage.is_hybrid(); }},
    {"DEPTHWISE_CONV_2D", 2,
     [](const Usage& usage) { return usage.sets("dilation_w_factor") || usage.sets("dilation_h_factor"); }},
    {"FULLY_CONNECTED", 13, [](const Usage& usage) { return usage.takes(kI16) && usage.takes(kI4, 1); }},
    {"FULLY_CONNECTED", 12, [](const Usage& usage) { return usage.is_hybrid() && usage.is_per_channel(1); }},
    {"FULLY_CONNECTED", 11, has_bias_type},
    {"FULLY_CONNECTED", 10, [](const Usage& usage) { return usage.takes(kI8) && usage.takes(kI4, 1); }},
    {"FULLY_CONNECTED", 9, [](const Usage& usage) { return usage.is_hybrid() && usage.is_asymmetric(); }},
    {"FULLY_CONNECTED", 7, takes<kI16>},
    {"FULLY_CONNECTED", 5, [](const Usage& usage) { return usage.sets("keep_num_dims"); }},
    {"FULLY_CONNECTED", 4, takes<kI8>},
    {"FULLY_CONNECTED", 3, [](const Usage& usage) { return usage.is_hybrid(); }},
    {"FULLY_CONNECTED", 2, [](const Usage& usage) { return usage.sets("weights_format"); }},
    {"TRANSPOSE_CONV", 4, [](const Usage& usage) { return usage.sets("fused_activation_function"); }},
    {"TRANSPOSE_CONV", 3, [](const Usage& usage) { return usage.has_operand(3); }},
    {"TRANSPOSE_CONV", 2, takes_at<1, kI8>},
    {"BATCH_MATMUL", 4, [](const Usage& usage) { return usage.is_hybrid() && usage.is_asymmetric(); }},

    {"SVDF", 3, takes<kI8>},
    {"SVDF", 4, [](const Usage& usage) { return usage.is_hybrid() && usage.is_asymmetric(); }},
    {"RNN UNIDIRECTIONAL_SEQUENCE_RNN BIDIRECTIONAL_SEQUENCE_RNN BIDIRECTIONAL_SEQUENCE_LSTM", 3,
     [](const Usage& usage) { return usage.is_hybrid() && usage.is_asymmetric(); }},
    {"SVDF RNN UNIDIRECTIONAL_SEQUENCE_RNN BIDIRECTIONAL_SEQUENCE_RNN BIDIRECTIONAL_SEQUENCE_LSTM", 2,
     [](const Usage& usage) { return usage.is_hybrid(); }},
    {"LSTM UNIDIRECTIONAL_SEQUENCE_LSTM", 5, takes<kI16>},
    {"LSTM", 2, [](const Usage& usage) { return usage.sets("kernel_type"); }},
    {"LSTM", 4, [](const Usage& usage) { return usage.is_hybrid(2) && usage.is_asymmetric(); }},
    {"LSTM", 3, [](const Usage& usage) { return usage.is_hybrid(2); }},
    {"UNIDIRECTIONAL_SEQUENCE_LSTM", 4, [](const Usage& usage) { return usage.sets("diagonal_recurrent_tensors"); }},
    {"UNIDIRECTIONAL_SEQUENCE_LSTM", 3, [](const Usage& usage) { return usage.is_hybrid(2) && usage.is_asymmetric(); }},
    {"UNIDIRECTIONAL_SEQUENCE_LSTM", 2, [](const Usage& usage) { return usage.is_hybrid(2); }},

    {"ADD", 5, [](const Usage& usage) { return usage.takes(kI16) && !usage.is_quantized(); }},
    {"ADD", 3, [](const Usage& usage) { return usage.takes(kI16) && usage.sets("pot_scale_int16"); }},
    {"SUB", 5, [](const Usage& usage) { return usage.takes(kI16) && usage.sets("pot_scale_int16"); }},
    {"ADD SUB", 4, takes<kI64>},
    {"MAXIMUM MINIMUM", 4, takes<kI16>},
    {"SUB MAXIMUM MINIMUM", 3, [](const Usage& usage) { return usage.broadcasts_past_rank_4(); }},
    {"DIV", 2, [](const Usage& usage) { return usage.broadcasts_past_rank_4(); }},
    {"MUL", 7, [](const Usage& usage) { return usage.takes(kU32) || (usage.takes(kI16) && !usage.is_quantized()); }},
    {"MUL", 6, takes<kC64>},
    {"MUL", 5, takes<kI64>},
    {"MUL", 4, takes<kI16>},
    {"MUL", 3, [](const Usage& usage) { return usage.scales_up(); }},
    {"FLOOR_DIV", 3, takes<kI8, kI16>},
    {"FLOOR_DIV", 2, takes<kF32>},
    {"ABS", 5, takes<kI32>},
    {"ABS", 4, [](const Usage& usage) { return usage.takes(kI16) && !usage.is_quantized(); }},
    {"SIGN", 2, takes<kI32>},
    {"RANGE", 2, takes<kI64>},
    {"WHERE", 2, [](const Usage& usage) { return !usage.takes(kBool); }},
    {"FAKE_QUANT", 2, [](const Usage& usage) { return usage.sets("narrow_range"); }},

    {"DEQUANTIZE", 6, takes<kI4>},
    {"DEQUANTIZE", 5, [](const Usage& usage) { return usage.takes(kI8) && usage.is_per_channel(0); }},
    {"DEQUANTIZE", 3, takes<kI16, kF16>},
    {"QUANTIZE", 3, [](const Usage& usage) { return usage.gives_per_channel(); }},
    {"QUANTIZE", 2, [](const Usage& usage) { return usage.gives(kI16); }},
    {"CAST", 7, touches<kBF16>},
    {"CAST", 6, takes<kI4>},
    {"CAST", 5, touches<kF64, kF16>},
    {"CAST", 4, touches<kU16>},
    {"CAST", 3, touches<kI8>},
    {"CAST", 2, touches<kU32>},

    {"GATHER", 7, takes<kI4>},
    {"GATHER", 6, takes_at<1, kI16>},
    {"GATHER", 5, [](const Usage& usage) { return usage.sets("batch_dims"); }},
    {"GATHER_ND", 5, takes<kBool>},
    {"GATHER_ND", 4, takes_at<1, kI16>},
    {"EMBEDDING_LOOKUP", 4, [](const Usage& usage) { return usage.takes(kI4, 1) || usage.is_per_channel(1); }},
    {"TRANSPOSE", 6, exceeds_rank<5>},
    {"TRANSPOSE", 5, takes<kI16>},
    {"SLICE", 6, takes<kU32>},
    {"SLICE", 5, exceeds_rank<4>},
    {"STRIDED_SLICE", 8, [](const Usage& usage) { return usage.sets("offset"); }},
    {"STRIDED_SLICE", 7, takes<kU32>},
    {"STRIDED_SLICE", 6, [](const Usage& usage) { return usage.sets("ellipsis_mask") || usage.sets("new_axis_mask"); }},
    {"STRIDED_SLICE", 5, takes<kString>},
    {"TRANSPOSE STRIDED_SLICE PAD PADV2", 4, exceeds_rank<4>},
    {"SPLIT", 4, takes_at<1, kI16>},
    {"SPLIT", 3, takes_at<1, kI32>},
    {"SPLIT", 2, takes_at<1, kI8>},
    {"SPARSE_TO_DENSE", 3, takes_at<2, kI8, kU8>},
    {"SPARSE_TO_DENSE", 2, takes_at<2, kI64>},
    {"FILL", 4, takes_at<1, kF16>},
    {"FILL", 3, takes_at<1, kI8, kI16>},
    {"FILL", 2, takes_at<1, kBool, kString>},
    {"SELECT", 3,
     [](const Usage& usage) {
       return std::max({usage.rank(0), usage.rank(1), usage.rank(2)}) == 5;
     }},
    {"TOPK_V2", 3, [](const Usage& usage) { return usage.takes(kI16, 1) || usage.gives(kI16, 1); }},
    {"DYNAMIC_UPDATE_SLICE", 2, takes_at<2, kI64>},
    {"BROADCAST_TO", 3, takes<kI8, kI16>},
    {"BROADCAST_TO", 2, [](const Usage& /*usage*/) { return true; }},

    {"GATHER SLICE UNPACK RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR SPACE_TO_BATCH_ND BATCH_TO_SPACE_ND", 4, takes<kI16>},
    {"SPACE_TO_BATCH_ND BATCH_TO_SPACE_ND", 3, [](const Usage& usage) { return usage.rank() != 4; }},
    {"RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR", 3, [](const Usage& usage) { return usage.sets("half_pixel_centers"); }},
    {"RESIZE_NEAREST_NEIGHBOR", 3, [](const Usage& usage) { return usage.sets("align_corners"); }},
    {"CONCATENATION PACK", 4, takes<kU32>},
    {"ABS AVERAGE_POOL_2D BATCH_MATMUL CONCATENATION GATHER_ND GREATER_EQUAL LESS LOGISTIC MAX_POOL_2D MEAN "
     "MIRROR_PAD PACK PAD PADV2 REDUCE_MAX REDUCE_MIN RELU RELU6 RSQRT SOFTMAX TANH TOPK_V2",
     3, takes<kI16>},
    {"ARG_MAX ARG_MIN GATHER STRIDED_SLICE TRANSPOSE UNPACK", 3, takes<kBool>},
    {"EQUAL NOT_EQUAL SLICE", 3, takes<kString>},
    {"REVERSE_V2 TILE", 3, takes<kI8>},
    {"REVERSE_V2", 2, takes<kBool>},
    {"GATHER_ND SQUEEZE TILE", 2, takes<kString>},
    {"EXP FLOOR_MOD LEAKY_RELU LOG REDUCE_PROD", 2, takes<kI16>},
    {"ABS GELU RELU UNPACK", 2, takes<kU8>},
    {"ABS ADD ARG_MAX ARG_MIN AVERAGE_POOL_2D BATCH_MATMUL BATCH_TO_SPACE_ND CONCATENATION DEPTH_TO_SPACE DEQUANTIZE "
     "EQUAL EXP FLOOR_MOD GATHER GELU GREATER GREATER_EQUAL L2_NORMALIZATION LESS LESS_EQUAL LOG LOGISTIC LOG_SOFTMAX "
     "MAXIMUM MAX_POOL_2D MEAN MINIMUM MIRROR_PAD MUL NOT_EQUAL PACK PAD PADV2 REDUCE_MAX REDUCE_MIN REDUCE_PROD RELU "
     "RELU6 RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR RSQRT SLICE SOFTMAX SPACE_TO_BATCH_ND SPACE_TO_DEPTH SPLIT_V "
     "SQUARED_DIFFERENCE STRIDED_SLICE SUB SUM TANH TOPK_V2 TRANSPOSE UNPACK",
     2, takes<kI8>},
};

bool lists(std::string_view words, std::string_view word) {
  for (size_t at = words.find(word); at != std::string_view::npos; at = words.find(word, at + 1)) {
    const size_t end = at + word.size();
    if ((at == 0 || words[at - 1] == ' ') && (end == words.size() || words[end] == ' ')) return true;
  }
  return false;
}

}  // namespace

int64_t required_version(const Node& node) {
  for (const Requirement& requirement : kRequirements) {
    if (lists(requirement.operators, node.op().name) && requirement.holds(Usage(node))) return requirement.version;
  }
  return 1;
}

}  // namespace regraft::tfl
