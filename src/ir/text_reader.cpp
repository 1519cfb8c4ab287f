#include "ir/text_reader.h"

#include <algorithm>
#include <unordered_set>

#include "ir/dialect.h"
#include "ir/text/linker.h"
#include "ir/text/spelling.h"
#include "support/error.h"
#include "support/text.h"

namespace regraft {
namespace {

constexpr size_t kMostAttributes = 1000;
constexpr size_t kMostOpsets = 1000;

/// What a statement defines. The name is empty for `_`.
struct Target {
  std::string_view name;
  Span span;
  std::shared_ptr<const Type> declared;
};

struct OpName {
  const Op* op;
  Span span;
  bool quoted;
};

class Reader {
 public:
  Reader(const Source& source, Model& model)
      : source_(source), in_(source), model_(model), linker_(source, in_, model) {}

  void read_file() {
    read_dialect();
    Graph& main = model_.graph();
    read_opsets(main);
    import(main, model_.dialect);
    const std::vector<Opset> file_opsets = main.opsets;
    while (in_.accept("function")) read_function(file_opsets);
    if (!in_.at("graph")) in_.fail_expected("'graph'");
    read_graph(main);
    while (in_.accept("function")) read_function(file_opsets);
    in_.expect(Token::Kind::kEnd, "'function' or the end");
    name_outputs();
    linker_.finish();
  }

 private:
  void read_dialect() {
    Span span;
    if (in_.accept("dialect")) {
      span = in_.peek().span;
      model_.dialect = in_.read_word("a dialect");
    }
    dialect_ = find_dialect(model_.dialect);
    if (dialect_ != nullptr) return;
    std::vector<std::string_view> names;
    for (const Dialect* dialect : dialects()) names.push_back(dialect->name());
    source_.fail_at(span, "unknown dialect", did_you_mean(model_.dialect, names));
  }

  void read_opsets(Graph& graph) {
    while (in_.accept("opset")) {
      const Span span = in_.peek().span;
      const std::string_view domain = model_.keep(in_.read_word("a domain, as in 'opset onnx 13'"));
      if (graph.opset(domain)) source_.fail_at(span, "this domain has a version already");
      add_opset(graph, {domain, in_.read_integer()});
    }
  }

  void add_opset(Graph& graph, Opset opset) {
    if (graph.opsets.size() == kMostOpsets) {
      source_.fail_at(in_.peek().span, fmt::format("a graph may use {} domains at most", kMostOpsets));
    }
    graph.opsets.push_back(opset);
  }

  void import(Graph& graph, const std::string& domain) {
    if (graph.opset(domain)) return;
    const Dialect* dialect = find_dialect(domain);
    add_opset(graph.outermost(), {model_.keep(domain), dialect != nullptr ? dialect->default_version() : 1});
  }

  void read_function(const std::vector<Opset>& file_opsets) {
    const OpName name = read_op_name();
    Function function{.op = name.op, .body = &model_.new_graph(nullptr)};
    linker_.open_scope();
    in_.expect("(");
    for (bool more = !in_.accept(")"); more; more = in_.continues_until(")")) {
      if (!in_.accept("@")) {
        read_input(*function.body);
      } else if (std::string attribute = in_.read_word("the name of an attribute"); in_.accept("=")) {
        function.defaults.push_back({std::move(attribute), in_.read_attribute(std::nullopt)});
      } else {
        function.parameters.push_back(model_.keep(std::move(attribute)));
      }
    }
    function.overload = read_overload();
    in_.expect("{");
    read_opsets(*function.body);
    if (function.body->opsets.empty()) function.body->opsets = file_opsets;
    read_statements(*function.body);
    linker_.add_function(std::move(function), name.span);
  }

  std::string_view read_overload() { return in_.accept("overload") ? model_.keep(in_.read_word("a name")) : ""; }

  void read_graph(Graph& graph) {
    const Span keyword = in_.expect("graph").span;
    if (++graph_depth_ > Graph::kDeepestNesting + 1) {
      source_.fail_at(keyword, fmt::format("graphs are nested more than {} deep", Graph::kDeepestNesting));
    }
    if (in_.at_word()) graph.name = model_.keep(in_.read_word("a name"));
    linker_.open_scope();
    in_.expect("(");
    for (bool more = !in_.accept(")"); more; more = in_.continues_until(")")) read_input(graph);
    in_.expect("{");
    read_statements(graph);
    --graph_depth_;
  }

  void read_input(Graph& graph) {
    const Target target = read_target();
    if (target.name.empty()) source_.fail_at(target.span, "an input needs a name");
    Value& input = graph.add_input(target.name, target.declared ? *target.declared : Type());
    define(target, input);
    if (in_.accept("=")) input.default_value = read_constant(target).tensor;
    if (input.default_value && !input.declared) input.type = input.default_value.type();
    if (&graph != &model_.graph() || !input.type.shape) return;
    for (Dim& dim : *input.type.shape) {
      if (dim.is_static() && dim.value() < 0) dim = Dim();
      if (!dim.is_static() && !dim.is_unknown() && !dim.name()) {
        source_.fail_at(target.span, "the sizes of an input are numbers, names or '?'");
      }
    }
  }

  /// Up to and with the closing brace.
  void read_statements(Graph& graph) {
    while (!in_.at("return") && !in_.at("}")) {
      if (at_call()) {
        read_call(graph);
        continue;
      }
      if (!in_.at_word()) in_.fail_expected("a statement or 'return'");
      std::vector<Target> targets{read_target()};
      while (in_.accept(",")) targets.push_back(read_target());
      read_definition(graph, targets);
    }
    const bool returns = in_.accept("return");
    for (bool more = !in_.accept("}"); more && returns; more = in_.continues_until("}")) {
      if (in_.peek_second().text == "=" || in_.peek_second().text == ":") {
        graph.add_output(*read_definition(graph, {read_target()}));
      } else if (in_.at("none") || in_.at("_")) {
        in_.fail_expected("an output");
      } else {
        read_operand(graph.sink());
      }
    }
    linker_.close_scope();
  }

  Target read_target() {
    Target target{.span = in_.peek().span};
    if (in_.accept("_")) return target;
    target.name = read_value_name();
    if (in_.accept(":")) target.declared = std::make_shared<const Type>(in_.read_type());
    return target;
  }

  std::string_view read_value_name() {
    if (text::is_reserved(in_.peek().text)) in_.fail_expected("a name", "quote a reserved word to use it as a name");
    if (in_.at("\"\"")) in_.fail_expected("a name that is not empty");
    return model_.keep(in_.read_word("a name"));
  }

  void define(const Target& target, Value& value) {
    linker_.define(target.name, target.span, value);
    value.declared = target.declared;
  }

  /// From the `=` on. Gives the first value.
  Value* read_definition(Graph& graph, const std::vector<Target>& targets) {
    in_.expect("=");
    if (at_call()) {
      Node& node = read_call(graph);
      for (const Target& target : targets) {
        target.name.empty() ? node.add_omitted_result() : define(target, node.add_result());
      }
      return node.result();
    }
    if (targets.size() > 1 || targets[0].name.empty()) in_.fail_expected("a call");
    if (in_.at_typed_constant() || in_.at_literal()) {
      Value& constant = add_constant(graph, read_constant(targets[0]));
      define(targets[0], constant);
      return &constant;
    }
    if (in_.at("none")) in_.fail_expected("a value");
    Node& alias = graph.make_node(dialect_->identity(), {});
    import(graph, alias.op().domain);
    read_operand(alias);
    graph.append(alias);
    define(targets[0], *alias.result());
    return alias.result();
  }

  text::Constant read_constant(const Target& target) {
    const Span first = in_.peek().span;
    if (in_.at_typed_constant()) {
      text::Constant constant = in_.read_typed_constant();
      if (target.declared && target.declared->dtype != constant.tensor.dtype()) {
        source_.fail_at(in_.span_from(first), fmt::format("this is no {}", to_string(*target.declared)));
      }
      return constant;
    }
    const text::Literal literal = in_.read_literal();
    if (target.declared) return in_.constant_of(literal, *target.declared);
    return {in_.tensor_of(literal, literal.natural_dtype())};
  }

  static Value& add_constant(Graph& graph, text::Constant constant) {
    Value& value = graph.add_constant(std::move(constant.tensor));
    value.type.quantization = std::move(constant.quantization);
    return value;
  }

  bool at_call() const { return in_.at_word() && (in_.peek_second().text == "(" || in_.peek_second().text == "."); }

  OpName read_op_name() {
    const Token first = in_.peek();
    std::string domain = model_.dialect;
    std::string name = in_.read_word("an operator");
    bool quoted = first.kind == Token::Kind::kString;
    if (in_.accept(".")) {
      quoted = in_.peek().kind == Token::Kind::kString;
      domain = std::exchange(name, in_.read_word("an operator"));
    } else if (const size_t dot = name.rfind('.'); !quoted && dot != std::string::npos) {
      domain = name.substr(0, dot);
      name.erase(0, dot + 1);
    }
    return {&resolve_op(domain, name), in_.span_from(first.span), quoted};
  }

  /// The node has no results yet.
  Node& read_call(Graph& graph) {
    const text::TermReader::Nested nested(in_);
    const OpName name = read_op_name();
    import(graph, name.op->domain);
    Node& node = graph.make_node(*name.op, {}, 0);
    in_.expect("(");
    for (bool more = !in_.accept(")"); more; more = in_.continues_until(")")) {
      in_.peek_second().text == "=" ? read_attribute(node) : read_operand(node);
    }
    graph.append(node);
    linker_.add_call(node, name.span, read_overload(), name.quoted);
    if (in_.accept("as")) linker_.define_node(model_.keep(in_.read_word("a name for the node")), node);
    if (!in_.accept("after")) return node;
    in_.expect("(");
    do {
      const Span span = in_.peek().span;
      linker_.use_node(model_.keep(in_.read_word("the name of a node")), span, node);
    } while (in_.continues_until(")"));
    return node;
  }

  void read_operand(Node& node) {
    const size_t index = node.operands().size();
    const Span span = in_.peek().span;
    node.set_operand(index, nullptr);
    if (in_.accept("none")) return;
    if (at_call()) {
      node.set_operand(index, &read_call(node.graph()).add_result());
    } else if (in_.at_typed_constant() || (in_.at_literal() && &node == &node.graph().sink())) {
      node.set_operand(index, &add_constant(node.graph(), read_constant({})));
    } else if (in_.at_literal()) {
      linker_.use_literal(in_.read_literal(), node, index);
    } else if (in_.at_word()) {
      linker_.use(read_value_name(), span, node, index);
    } else {
      in_.fail_expected("a value");
    }
  }

  void read_attribute(Node& node) {
    const Token token = in_.peek();
    std::string name = in_.read_word("the name of an attribute");
    in_.expect("=");
    if (node.find_attribute(name) != nullptr) source_.fail_at(token.span, "this attribute is already set");
    if (node.attributes.size() == kMostAttributes) {
      source_.fail_at(token.span, fmt::format("a node may have {} attributes at most", kMostAttributes));
    }
    // A quoted name escapes the operator's description, as it does for operators.
    const bool described = node.op().dialect != nullptr && token.kind == Token::Kind::kName;
    const AttributeSpec* spec = described ? node.op().find_attribute(name) : nullptr;
    if (described && spec == nullptr) refuse_attribute(node.op(), name, token.span);
    if (in_.at("graph") && (spec == nullptr || spec->kind == AttributeKind::kGraph)) {
      Graph& body = model_.new_graph(&node);
      read_graph(body);
      node.attributes.push_back({std::move(name), &body});
    } else {
      node.attributes.push_back(
          {std::move(name), in_.read_attribute(spec != nullptr ? std::optional(spec->kind) : std::nullopt)});
    }
  }

  [[noreturn]] void refuse_attribute(const Op& op, std::string_view name, Span span) const {
    std::vector<std::string_view> names(op.attributes.size());
    std::ranges::transform(op.attributes, names.begin(), &AttributeSpec::name);
    const std::string guess = did_you_mean(name, names);
    source_.fail_at(span, fmt::format("{} has no attribute '{}'", op.name, printable(name)),
                    guess.empty() ? "quote the name to use it all the same" : guess);
  }

  /// An output's name is part of the interface, so it must not depend on what is done to the graph later.
  void name_outputs() {
    Graph& main = model_.graph();
    std::unordered_set<std::string_view> taken;
    for (const Value* input : main.inputs()) taken.insert(input->name);
    for (const Value* output : main.outputs()) taken.insert(output->name);
    for (size_t i = 0; i < main.outputs().size(); ++i) {
      if (!main.outputs()[i]->name.empty()) continue;
      std::string name = fmt::format("output{}", i);
      while (taken.contains(name)) name += '_';
      main.outputs()[i]->name = model_.keep(std::move(name));
    }
  }

  const Source& source_;
  text::TermReader in_;
  Model& model_;
  text::Linker linker_;
  const Dialect* dialect_ = nullptr;
  int graph_depth_ = 0;
};

}  // namespace

std::unique_ptr<Model> read_text(const Source& source) {
  auto model = std::make_unique<Model>("onnx");
  Reader(source, *model).read_file();
  return model;
}

}  // namespace regraft
