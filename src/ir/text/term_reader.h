#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/attribute.h"
#include "support/lexer.h"

namespace regraft::text {

/// A number, a boolean, a string or a rectangular list of them, before it has a dtype.
struct Literal {
  enum class Kind : uint8_t { kInteger, kFloat, kBool, kString };

  struct Element {
    Span span;  ///< Without the sign.
    Kind kind;
    bool negative;
  };

  Span span;
  Extents extents;
  std::vector<Element> elements;

  bool has(Kind kind) const;

  /// The dtype where nothing else tells: string, bool, f32 or i64.
  DType natural_dtype() const;
};

struct Constant {
  Tensor tensor;
  std::shared_ptr<const Quantization> quantization = nullptr;
};

/// Reads the terms of the text form that refer to no graph: names, types, constants and attribute values.
class TermReader : public Lexer {
 public:
  explicit TermReader(const Source& source) : Lexer(source), source_(source) {}

  /// One level of nesting, for as long as it lives.
  class Nested {
   public:
    explicit Nested(TermReader& reader);
    Nested(const Nested&) = delete;
    Nested& operator=(const Nested&) = delete;
    ~Nested() { --reader_.depth_; }

   private:
    TermReader& reader_;
  };

  /// A word is a name, plain or quoted.
  bool at_word() const { return peek().kind == Token::Kind::kName || peek().kind == Token::Kind::kString; }
  std::string read_word(std::string_view what);

  /// Consumes a comma and gives true, or `close` and gives false. A comma may come before `close`.
  bool continues_until(std::string_view close);

  int64_t read_integer();
  Type read_type();

  /// A string does not count, since it may be a name.
  bool at_literal() const;
  Literal read_literal();
  Tensor tensor_of(const Literal& literal, DType dtype) const;

  /// A single element fills the shape.
  Constant constant_of(const Literal& literal, const Type& type) const;

  /// As in `f32[2] [1, 2]`.
  bool at_typed_constant() const;
  Constant read_typed_constant();

  /// Any value but a graph, of the kind `expected` if there is one.
  AttributeValue read_attribute(std::optional<AttributeKind> expected);

  Span span_from(Span first) const { return {first.begin, end_of_previous()}; }

 private:
  DType read_dtype();
  Type read_tensor_type();
  std::shared_ptr<const Quantization> read_quantization();
  Dim read_sum();
  Dim read_product();
  Dim read_factor();
  void read_elements(Literal& literal, size_t axis);
  void store(const Literal::Element& element, Tensor& tensor, int64_t index) const;
  void store_integer(const Literal::Element& element, Tensor& tensor, int64_t index) const;
  void store_float(const Literal::Element& element, Tensor& tensor, int64_t index) const;
  AttributeValue attribute_of(const Literal& literal, std::optional<AttributeKind> expected) const;

  const Source& source_;
  int depth_ = 0;
};

}  // namespace regraft::text
