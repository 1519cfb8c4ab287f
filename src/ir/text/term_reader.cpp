#include "ir/text/term_reader.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>

#include "support/error.h"
#include "support/text.h"

namespace regraft::text {
namespace {

constexpr int kDeepestNesting = 500;
constexpr int64_t kNotYetSeen = -1;

template <typename T>
bool parse_number(std::string_view text, T& number) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && end == text.data() + text.size();
}

std::string_view description(AttributeKind kind) {
  constexpr std::string_view kDescriptions[] = {"an integer",
                                                "a number",
                                                "a string",
                                                "a list of integers",
                                                "a list of numbers",
                                                "a list of strings",
                                                "a tensor",
                                                "a graph",
                                                "a type",
                                                "a reference",
                                                "of a kind that text cannot hold"};
  return kDescriptions[static_cast<size_t>(kind)];
}

AttributeKind natural_kind(const Literal& literal) {
  const bool list = !literal.extents.empty();
  if (literal.has(Literal::Kind::kString)) return list ? AttributeKind::kStrings : AttributeKind::kString;
  if (literal.has(Literal::Kind::kFloat)) return list ? AttributeKind::kFloats : AttributeKind::kFloat;
  return list ? AttributeKind::kInts : AttributeKind::kInt;
}

}  // namespace

bool Literal::has(Kind kind) const {
  return std::ranges::any_of(elements, [kind](const Element& element) { return element.kind == kind; });
}

DType Literal::natural_dtype() const {
  if (has(Kind::kString)) return DType::kString;
  if (has(Kind::kBool)) return DType::kBool;
  return has(Kind::kFloat) ? DType::kF32 : DType::kI64;
}

TermReader::Nested::Nested(TermReader& reader) : reader_(reader) {
  if (++reader.depth_ > kDeepestNesting) {
    reader.source_.fail_at(reader.peek().span, fmt::format("this is nested more than {} deep", kDeepestNesting));
  }
}

std::string TermReader::read_word(std::string_view what) {
  if (!at_word()) fail_expected(what);
  const Token token = take();
  return token.kind == Token::Kind::kString ? string_value(token) : std::string(token.text);
}

bool TermReader::continues_until(std::string_view close) {
  if (accept(",")) return !accept(close);
  if (!accept(close)) fail_expected(fmt::format("',' or '{}'", close));
  return false;
}

int64_t TermReader::read_integer() {
  const bool negative = accept("-");
  Tensor number = Tensor::allocate(DType::kI64, {});
  store_integer({expect(Token::Kind::kNumber, "an integer").span, Literal::Kind::kInteger, negative}, number, 0);
  return number.integer(0);
}

Type TermReader::read_type() {
  const Nested nested(*this);
  if (accept("opaque")) return {.kind = Type::Kind::kOpaque};
  if (at("?") && peek_second().text != "[") {
    take();
    return {};
  }
  if (peek_second().text != "<") return read_tensor_type();
  const Token container = take();
  expect("<");
  Type type;
  if (container.text == "sparse") {
    type = read_tensor_type();
    type.kind = Type::Kind::kSparseTensor;
  } else if (container.text == "map") {
    const DType keys = read_dtype();
    expect(",");
    type = Type::container(Type::Kind::kMap, read_type());
    type.dtype = keys;
  } else if (container.text == "sequence" || container.text == "optional") {
    type = Type::container(container.text == "sequence" ? Type::Kind::kSequence : Type::Kind::kOptional, read_type());
  } else {
    source_.fail_at(container.span, "unknown container", "the containers are sequence, optional, map and sparse");
  }
  expect(">");
  return type;
}

DType TermReader::read_dtype() {
  if (accept("?")) return DType::kUnknown;
  const std::optional<DType> dtype = parse_dtype(peek().text);
  if (!dtype) fail_expected("a type", "a type looks like f32[batch, 3]");
  take();
  return *dtype;
}

Type TermReader::read_tensor_type() {
  Type type = Type::tensor(read_dtype());
  if (accept("[")) {
    Shape shape;
    for (bool more = !accept("]"); more; more = continues_until("]")) shape.push_back(read_sum());
    type.shape = std::move(shape);
  }
  if (accept("{")) type.quantization = read_quantization();
  return type;
}

std::shared_ptr<const Quantization> TermReader::read_quantization() {
  const Span first = expect("scale").span;
  expect("=");
  const Tensor scales = tensor_of(read_literal(), DType::kF32);
  for (const std::string_view word : {",", "zero_point", "="}) expect(word);
  Quantization quantization{{scales.values<float>().begin(), scales.values<float>().end()},
                            tensor_of(read_literal(), DType::kI64).integers()};
  if (accept(",")) {
    for (const std::string_view word : {"axis", "="}) expect(word);
    quantization.axis = read_integer();
  }
  if (quantization.scales.empty() || quantization.scales.size() != quantization.zero_points.size()) {
    source_.fail_at(span_from(first), "there must be as many zero points as scales, and at least one");
  }
  expect("}");
  return std::make_shared<const Quantization>(std::move(quantization));
}

Dim TermReader::read_sum() {
  Dim sum = read_product();
  while (at("+") || at("-")) sum = take().text == "+" ? sum + read_product() : sum - read_product();
  return sum;
}

Dim TermReader::read_product() {
  Dim product = read_factor();
  while (accept("*")) product = product * read_factor();
  return product;
}

Dim TermReader::read_factor() {
  const Nested nested(*this);
  if (accept("?")) return {};
  if (peek().kind == Token::Kind::kNumber) return read_integer();
  if (accept("-")) return read_factor() * -1;
  if (accept("(")) {
    const Dim inner = read_sum();
    expect(")");
    return inner;
  }
  const Span span = peek().span;
  const std::string name = read_word("a size");
  if (!accept("(")) return Dim::symbol(name);
  const Dim a = read_sum();
  expect(",");
  const Dim b = read_sum();
  expect(")");
  if (name == "floordiv") return floor_div(a, b);
  if (name == "min") return min(a, b);
  if (name == "max") return max(a, b);
  if (name == "broadcast") return broadcast(a, b);
  source_.fail_at(span, "unknown function", "a size may use floordiv, min, max and broadcast");
}

bool TermReader::at_literal() const {
  return peek().kind == Token::Kind::kNumber || at("-") || at("[") || at("inf") || at("nan") || at("true") ||
         at("false");
}

Literal TermReader::read_literal() {
  Literal literal;
  const Span first = peek().span;
  read_elements(literal, 0);
  literal.span = span_from(first);
  return literal;
}

void TermReader::read_elements(Literal& literal, size_t axis) {
  const Span first = peek().span;
  const auto require_rectangle = [&](bool holds) {
    if (!holds) source_.fail_at(span_from(first), "the rows of this list differ in shape");
  };
  if (accept("[")) {
    const Nested nested(*this);
    require_rectangle(axis < literal.extents.size() || literal.elements.empty());
    if (axis == literal.extents.size()) literal.extents.push_back(kNotYetSeen);
    int64_t count = 0;
    for (bool more = !accept("]"); more; more = continues_until("]"), ++count) read_elements(literal, axis + 1);
    require_rectangle(literal.extents[axis] == kNotYetSeen || literal.extents[axis] == count);
    literal.extents[axis] = count;
    return;
  }
  const bool negative = accept("-");
  Literal::Kind kind = Literal::Kind::kFloat;
  if (peek().is_integer()) {
    kind = Literal::Kind::kInteger;
  } else if (!negative && (at("true") || at("false"))) {
    kind = Literal::Kind::kBool;
  } else if (!negative && peek().kind == Token::Kind::kString) {
    kind = Literal::Kind::kString;
  } else if (peek().kind != Token::Kind::kNumber && !at("inf") && !at("nan")) {
    fail_expected(negative ? "a number" : "a number, a string or a list");
  }
  literal.elements.push_back({take().span, kind, negative});
  require_rectangle(axis == literal.extents.size());
}

void TermReader::store_integer(const Literal::Element& element, Tensor& tensor, int64_t index) const {
  const DType dtype = tensor.dtype();
  const int bits = dtype == DType::kBool ? 1 : bit_width(dtype) - (is_signed_integer(dtype) ? 1 : 0);
  uint64_t largest = std::numeric_limits<uint64_t>::max() >> (64 - bits);
  if (element.negative) largest = is_signed_integer(dtype) ? largest + 1 : 0;
  const std::string_view digits = source_.text(element.span);
  uint64_t magnitude = digits == "true" ? 1 : 0;
  if (element.kind != Literal::Kind::kBool && (!parse_number(digits, magnitude) || magnitude > largest)) {
    source_.fail_at(element.span, fmt::format("{} cannot hold this number", to_string(dtype)));
  }
  tensor.set_code(index, element.negative ? -magnitude : magnitude);
}

void TermReader::store_float(const Literal::Element& element, Tensor& tensor, int64_t index) const {
  const std::string_view digits = source_.text(element.span);
  double number = 0;
  float single = 0;  // By way of a double, an f32 would be rounded twice.
  const bool parsed = tensor.dtype() == DType::kF32 ? parse_number(digits, single) : parse_number(digits, number);
  if (tensor.dtype() == DType::kF32) number = single;
  tensor.set_number(index, element.negative ? -number : number);
  if (!parsed || std::isnan(number) != std::isnan(tensor.number(index)) ||
      std::isinf(number) != std::isinf(tensor.number(index))) {
    source_.fail_at(element.span, fmt::format("{} cannot hold this number", to_string(tensor.dtype())));
  }
}

void TermReader::store(const Literal::Element& element, Tensor& tensor, int64_t index) const {
  if ((element.kind == Literal::Kind::kString) != (tensor.dtype() == DType::kString)) {
    source_.fail_at(element.span, tensor.dtype() == DType::kString ? "expected a string" : "expected a number");
  }
  if (element.kind == Literal::Kind::kString) {
    tensor.mutable_strings()[index] = string_value({Token::Kind::kString, element.span, source_.text(element.span)});
  } else if (is_float(tensor.dtype())) {
    store_float(element, tensor, index);
  } else {
    store_integer(element, tensor, index);
  }
}

Tensor TermReader::tensor_of(const Literal& literal, DType dtype) const {
  if (dtype == DType::kC64 || dtype == DType::kC128) {
    source_.fail_at(literal.span, "a complex constant needs a type", "as in c64[1] [1, 0]");
  }
  Tensor tensor = Tensor::allocate(dtype, literal.extents);
  for (int64_t i = 0; i < tensor.size(); ++i) store(literal.elements[i], tensor, i);
  return tensor;
}

Constant TermReader::constant_of(const Literal& literal, const Type& type) const {
  const std::optional<Extents> extents = type.extents();
  if (!type.is_tensor() || type.dtype == DType::kUnknown || !extents) {
    source_.fail_at(literal.span, fmt::format("a constant needs a dtype and fixed sizes, not {}", to_string(type)));
  }
  const bool complex = type.dtype == DType::kC64 || type.dtype == DType::kC128;
  const DType part = type.dtype == DType::kC64 ? DType::kF32 : DType::kF64;
  const Tensor elements = tensor_of(literal, complex ? part : type.dtype);
  const bool fills = !complex && elements.rank() == 0 && !extents->empty();
  const bool fits = elements.rank() <= 1 ? (element_count(shape_of(*extents)) * (complex ? 2 : 1)).is(elements.size())
                                         : !complex && elements.extents() == *extents;
  if (!fills && !fits) {
    source_.fail_at(literal.span, fmt::format("elements of shape {} do not fit {}",
                                              to_string(shape_of(elements.extents())), to_string(type)));
  }
  try {
    if (complex) return {Tensor::copy_of(type.dtype, *extents, elements.bytes())};
    return {fills ? Tensor::splat(elements, *extents) : elements.reshaped(*extents), type.quantization};
  } catch (const Error& error) {
    source_.fail_at(literal.span, error.what());
  }
}

bool TermReader::at_typed_constant() const { return peek_second().text == "[" && parse_dtype(peek().text); }

Constant TermReader::read_typed_constant() {
  const Type type = read_tensor_type();
  return constant_of(read_literal(), type);
}

AttributeValue TermReader::attribute_of(const Literal& literal, std::optional<AttributeKind> expected) const {
  const AttributeKind kind = expected.value_or(natural_kind(literal));
  if (kind == AttributeKind::kTensor) return tensor_of(literal, literal.natural_dtype());
  const bool list = kind == AttributeKind::kInts || kind == AttributeKind::kFloats || kind == AttributeKind::kStrings;
  if (kind > AttributeKind::kStrings || literal.extents.size() != (list ? 1 : 0)) {
    source_.fail_at(literal.span, fmt::format("this attribute is {}", description(kind)));
  }
  if (kind == AttributeKind::kInt || kind == AttributeKind::kInts) {
    std::vector<int64_t> integers = tensor_of(literal, DType::kI64).integers();
    return list ? AttributeValue(std::move(integers)) : AttributeValue(integers[0]);
  }
  if (kind == AttributeKind::kFloat || kind == AttributeKind::kFloats) {
    const Tensor floats = tensor_of(literal, DType::kF32);
    if (!list) return floats.number(0);
    return std::vector<double>(floats.values<float>().begin(), floats.values<float>().end());
  }
  const Tensor strings = tensor_of(literal, DType::kString);
  if (!list) return strings.strings()[0];
  return std::vector<std::string>(strings.strings().begin(), strings.strings().end());
}

AttributeValue TermReader::read_attribute(std::optional<AttributeKind> expected) {
  const Span first = peek().span;
  if (accept("@")) return AttributeReference{read_word("the name of an attribute")};
  AttributeValue value;
  if (accept("type")) {
    value = read_type();
  } else if (accept("floats")) {
    value = attribute_of(read_literal(), AttributeKind::kFloats);
  } else if (accept("strings")) {
    value = attribute_of(read_literal(), AttributeKind::kStrings);
  } else if (at_typed_constant()) {
    value = read_typed_constant().tensor;
  } else if (parse_dtype(peek().text)) {
    const DType dtype = read_dtype();
    value = expected == AttributeKind::kType ? AttributeValue(Type::tensor(dtype)) : static_cast<int64_t>(dtype);
  } else {
    if (!at_literal() && peek().kind != Token::Kind::kString) fail_expected("a value", "strings are quoted");
    value = attribute_of(read_literal(), expected);
  }
  if (expected && kind_of(value) != *expected) {
    source_.fail_at(span_from(first), fmt::format("this attribute is {}", description(*expected)));
  }
  return value;
}

}  // namespace regraft::text
