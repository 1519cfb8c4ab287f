#include <algorithm>

#include "ir/evaluation.h"
#include "ir/model.h"
#include "lang/functions.h"
#include "support/error.h"

namespace regraft {
namespace {

using Context = FunctionContext;

constexpr Term::Unknown kUnknown;

/// Makes a function of a value out of one of its facts. An absent operand has no known facts.
template <Term (*function)(const Value&)>
Term on_value(Arguments arguments, Context& /*context*/) {
  return arguments[0].is_none() ? Term(kUnknown) : function(arguments[0].require_value());
}

/// The same for the node that produces it.
template <Term (*function)(Node&, Arguments)>
Term on_producer(Arguments arguments, Context& /*context*/) {
  Node* producer = arguments[0].is_none() ? nullptr : arguments[0].require_value().producer();
  return producer == nullptr ? Term() : function(*producer, arguments.subspan(1));
}

template <bool (*test)(DType)>
Term on_dtype(Arguments arguments, Context& /*context*/) {
  const DType dtype = arguments[0].to_dtype();
  return dtype == DType::kUnknown ? Term(kUnknown) : Term(test(dtype));
}

Term rank(const Value& value) { return value.type.shape ? Term(Dim(std::ssize(*value.type.shape))) : Term(kUnknown); }
Term shape(const Value& value) { return value.type.shape ? Term::of(*value.type.shape) : Term(kUnknown); }
Term size(const Value& value) { return value.type.shape ? Term(element_count(*value.type.shape)) : Term(kUnknown); }
Term name(const Value& value) { return std::string(value.name); }
Term is_input(const Value& value) { return value.is_input(); }
Term is_output(const Value& value) { return value.is_output(); }

Term scales(const Value& value) {
  if (!value.type.quantization) return {};
  Term::List list;
  for (const float scale : value.type.quantization->scales) list.emplace_back(Term::Real{scale, DType::kF32});
  return list;
}

Term zero_points(const Value& value) {
  return value.type.quantization ? Term::of(shape_of(value.type.quantization->zero_points)) : Term();
}

Term quantized_axis(const Value& value) {
  const auto& quantization = value.type.quantization;
  return quantization && quantization->scales.size() > 1 ? Term(Dim(quantization->axis)) : Term();
}

Term operator_of(Node& node, Arguments /*rest*/) { return &node.op(); }
Term domain(Node& node, Arguments /*rest*/) { return node.op().domain; }
Term attribute(Node& node, Arguments rest) { return Term::attribute_of(node, rest[0].require_string()); }
Term operands(Node& node, Arguments /*rest*/) {
  return Term::List(node.operands().begin(), node.operands().begin() + node.operand_count());
}
Term results(Node& node, Arguments /*rest*/) { return Term::List(node.results().begin(), node.results().end()); }

Term result_at(Node& node, Arguments rest) {
  const auto index = rest[0].to_integer();
  return index ? Term(node.result(static_cast<size_t>(*index))) : Term(kUnknown);
}

Term uses(Arguments arguments, Context& context) {
  if (arguments[0].is_none()) return Dim(0);
  const Value& value = arguments[0].require_value();
  context.watch_uses(value);
  return Dim(std::ssize(value.uses()));
}

Term users(Arguments arguments, Context& context) {
  if (arguments[0].is_none()) return Term::List();
  const Value& value = arguments[0].require_value();
  context.watch_uses(value);
  Term::List firsts;
  for (const Use use : value.uses()) {
    if (Value* first = use.node->result(0)) firsts.emplace_back(first);
  }
  return firsts;
}

Term marked(Arguments arguments, Context& /*context*/) {
  const Node* node = arguments[0].is_none() ? nullptr : arguments[0].require_value().producer();
  return node != nullptr && std::ranges::count(node->marks, arguments[1].require_string()) > 0;
}

Term mark(Arguments arguments, Context& context) {
  if (Node* node = arguments[0].require_value().producer()) context.mark(*node, arguments[1].require_string());
  return arguments[0];
}

Term constant(Arguments arguments, Context& context) {
  Tensor tensor = arguments[0].to_tensor(arguments[1].to_dtype());
  return tensor ? Term(&context.graph().make_constant(std::move(tensor))) : Term(kUnknown);
}

/// A number stands for a list of one.
Term::List as_list(const Term& term) {
  const auto* list = term.get<Term::List>();
  return list != nullptr ? *list : Term::List{term};
}

/// From a dtype, scales, zero points and an axis. Unknown unless they are numbers that a quantization can have.
Type quantized_type(Arguments arguments) {
  const Tensor scales = Term(as_list(arguments[1])).to_tensor(DType::kF32);
  const Tensor zero_points = Term(as_list(arguments[2])).to_tensor(DType::kI64);
  const auto axis = arguments.size() > 3 ? arguments[3].to_integer() : 0;
  if (!scales || !zero_points || !axis || scales.size() == 0) return {};
  const std::span<const float> given = scales.values<float>();
  Quantization quantization{{given.begin(), given.end()}, zero_points.integers(), given.size() > 1 ? *axis : 0};
  if (zero_points.size() == 1) quantization.zero_points.resize(given.size(), zero_points.integer(0));
  if (quantization.zero_points.size() != given.size()) return {};
  Type type = Type::tensor(arguments[0].to_dtype());
  type.quantization = std::make_shared<const Quantization>(std::move(quantization));
  return type;
}

bool fits_shape(const Quantization& quantization, const Type& type) {
  if (quantization.scales.size() == 1) return true;
  return quantization.axis >= 0 && quantization.axis < type.rank() &&
         (*type.shape)[static_cast<size_t>(quantization.axis)].is(std::ssize(quantization.scales));
}

Term quantized(Arguments arguments, Context& context) {
  if (arguments.size() == 3) fail("quantized takes a second value, or a dtype, scales and zero points");
  const Type wanted = arguments.size() == 2 ? arguments[1].require_value().type : quantized_type(arguments.subspan(1));
  if (wanted.dtype == DType::kUnknown) return kUnknown;
  Value* value = arguments[0].value();
  if (value == nullptr || value->constant) {
    Tensor tensor = value != nullptr ? value->constant : arguments[0].to_tensor(wanted.dtype);
    if (!tensor) return kUnknown;
    value = &context.graph().make_constant(std::move(tensor));
  } else if (value->producer() == nullptr || value->producer()->is_attached()) {
    fail("only a constant or the result of a new node can be given a quantization");
  }
  refine(value->type, Type::tensor(wanted.dtype));
  if (value->type.dtype != wanted.dtype || (wanted.quantization && !fits_shape(*wanted.quantization, value->type)))
    return kUnknown;
  value->type.quantization = wanted.quantization;
  return value;
}

/// A new node on constants folds when it is built, unless it needs the quantization that its result gets after that.
Term evaluated(Arguments arguments, Context& context) {
  Value& value = arguments[0].require_value();
  if (value.constant) return &value;
  const Node* node = value.producer();
  if (node == nullptr || node->op().effect != Effect::kPure) return kUnknown;
  std::vector<Datum> data;
  for (const Value* operand : node->operands()) {
    if (operand != nullptr && !operand->constant) return kUnknown;
    data.push_back({operand != nullptr ? operand->constant : Tensor()});
  }
  try {
    Tensor result = evaluate(*node, std::move(data))[value.result_index()].tensor;
    return result ? Term(&context.graph().make_constant(std::move(result), value.type.quantization)) : Term(kUnknown);
  } catch (const Error&) {
    return kUnknown;
  }
}

/// The bits of magnitude that an integer type has, or of significand and exponent for a float type.
struct Precision {
  int digits;
  int exponent_bits;
};

std::optional<Precision> precision_of(DType dtype) {
  if (dtype == DType::kBool) return Precision{1, 0};
  if (is_integer(dtype)) return Precision{bit_width(dtype) - (is_signed_integer(dtype) ? 1 : 0), 0};
  if (dtype == DType::kF32) return Precision{24, 8};
  if (dtype == DType::kF64) return Precision{53, 11};
  if (dtype != DType::kF16 && dtype != DType::kBF16) return std::nullopt;
  return Precision{minifloat_of(dtype)->mantissa_bits + 1, minifloat_of(dtype)->exponent_bits};
}

/// Whether every number of the first dtype is one of the second.
Term fits(Arguments arguments, Context& /*context*/) {
  const DType from = arguments[0].to_dtype();
  const DType to = arguments[1].to_dtype();
  if (from == DType::kUnknown || to == DType::kUnknown) return kUnknown;
  const auto narrow = precision_of(from);
  const auto wide = precision_of(to);
  if (from == to || !narrow || !wide) return from == to;
  const bool keeps_sign = !is_signed_integer(from) || is_signed_integer(to) || is_float(to);
  return keeps_sign && narrow->digits <= wide->digits && narrow->exponent_bits <= wide->exponent_bits;
}

constexpr BuiltinFunction kFunctions[] = {
    {".", 2, 2, on_producer<result_at>},
    {"dtype", 1, 1, [](Arguments a, Context&) -> Term { return a[0].to_dtype(); }},
    {"is_float", 1, 1, on_dtype<is_float>},
    {"is_integer", 1, 1, on_dtype<is_integer>},
    {"fits", 2, 2, fits},
    {"rank", 1, 1, on_value<rank>},
    {"shape", 1, 1, on_value<shape>},
    {"size", 1, 1, on_value<size>},
    {"scales", 1, 1, on_value<scales>},
    {"zero_points", 1, 1, on_value<zero_points>},
    {"quantized_axis", 1, 1, on_value<quantized_axis>},
    {"quantized", 2, 5, quantized},
    {"evaluated", 1, 1, evaluated},
    {"name", 1, 1, on_value<name>},
    {"is_input", 1, 1, on_value<is_input>},
    {"is_output", 1, 1, on_value<is_output>},
    {"is_const", 1, 1, [](Arguments a, Context&) -> Term { return a[0].value() != nullptr && a[0].value()->constant; }},
    {"operator", 1, 1, on_producer<operator_of>},
    {"domain", 1, 1, on_producer<domain>},
    {"attribute", 2, 2, on_producer<attribute>},
    {"operands", 1, 1, on_producer<operands>},
    {"results", 1, 1, on_producer<results>},
    {"uses", 1, 1, uses},
    {"users", 1, 1, users},
    {"marked", 2, 2, marked},
    {"mark", 2, 2, mark},
    {"constant", 2, 2, constant},
    {"substitute", 3, 3,
     [](Arguments a, Context& context) {
       return context.substitute(a[0].require_value(), a[1].require_value(), a[2]);
     }},
    {"opset", 0, 1,
     [](Arguments a, Context& context) -> Term {
       const auto version = context.graph().opset(a.empty() ? context.graph().model().dialect : a[0].require_string());
       return version ? Term(Dim(*version)) : Term();
     }},
};

}  // namespace

std::span<const BuiltinFunction> graph_functions() { return kFunctions; }

}  // namespace regraft
