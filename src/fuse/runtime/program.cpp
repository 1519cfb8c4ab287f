#include "fuse/runtime/program.h"

#include <algorithm>
#include <charconv>

#include "support/error.h"
#include "support/text.h"

namespace regraft::fuse {
namespace {

std::string to_string(const std::vector<Argument>& arguments) {
  std::string text;
  for (const Argument& argument : arguments) {
    if (!text.empty()) text += ", ";
    switch (argument.kind) {
      case Argument::Kind::kProduct: text += 'p'; break;
      case Argument::Kind::kOperand: text += fmt::format("x{}", argument.index); break;
      case Argument::Kind::kStep: text += fmt::format("t{}", argument.index); break;
      case Argument::Kind::kNumber: text += fmt::format("{}", argument.number); break;
    }
  }
  return text;
}

template <typename Number>
bool read_number(std::string_view word, Number& number) {
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
  return error == std::errc() && end == word.data() + word.size();
}

class Parser {
 public:
  Parser(std::string_view text, size_t operand_count) : text_(text), operand_count_(operand_count) {}

  Program parse() {
    while (!accept("return")) {
      if (program_.steps.size() == kMostSteps) fail("the program has more than {} steps", kMostSteps);
      program_.steps.push_back(step());
    }
    program_.results = arguments();
    if (!peek().empty()) refuse("the end");
    return std::move(program_);
  }

 private:
  Step step() {
    expect(fmt::format("t{}", program_.steps.size()));
    expect("=");
    const kernels::TileOperator* op = kernels::find_tile_operator(peek());
    if (op == nullptr) refuse("an operator");
    expect(op->name);
    expect("(");
    Step step{op, arguments()};
    if (step.arguments.size() != op->argument_count()) fail("{} takes {} arguments", op->name, op->argument_count());
    for (const Argument& parameter : std::span(step.arguments).subspan(op->operand_count)) {
      if (parameter.kind != Argument::Kind::kNumber) fail("the parameters of {} must be numbers", op->name);
    }
    expect(")");
    expect(";");
    return step;
  }

  std::vector<Argument> arguments() {
    std::vector<Argument> list = {argument()};
    while (accept(",")) list.push_back(argument());
    return list;
  }

  Argument argument() {
    const std::string_view word = peek();
    Argument found;
    const auto counts = [&](char prefix, size_t count) {
      return word.starts_with(prefix) && read_number(word.substr(1), found.index) && found.index < count;
    };
    if (counts('x', operand_count_)) {
      found.kind = Argument::Kind::kOperand;
    } else if (counts('t', program_.steps.size())) {
      found.kind = Argument::Kind::kStep;
    } else if (read_number(word, found.number)) {
      found.kind = Argument::Kind::kNumber;
    } else if (word != "p") {
      refuse("p, an operand, an earlier step or a number");
    }
    expect(word);
    return found;
  }

  std::string_view peek() {
    position_ = std::min(text_.size(), text_.find_first_not_of(" \t\r\n", position_));
    const std::string_view rest = text_.substr(position_);
    return rest.substr(0, std::max<size_t>(1, rest.find_first_of(" \t\r\n=(),;")));
  }

  bool accept(std::string_view word) {
    const bool is_next = peek() == word;
    if (is_next) position_ += word.size();
    return is_next;
  }

  void expect(std::string_view word) {
    if (!accept(word)) refuse(fmt::format("'{}'", word));
  }

  [[noreturn]] void refuse(std::string_view wanted) {
    const std::string found = printable(peek().substr(0, 40));
    fail("the program has '{}' at byte {}, where it needs {}", found, position_, wanted);
  }

  std::string_view text_;
  size_t operand_count_;
  size_t position_ = 0;
  Program program_;
};

}  // namespace

std::string to_string(const Program& program) {
  std::string text;
  for (size_t i = 0; i < program.steps.size(); ++i)
    text += fmt::format("t{} = {}({}); ", i, program.steps[i].op->name, to_string(program.steps[i].arguments));
  return text + "return " + to_string(program.results);
}

Program parse_program(std::string_view text, int64_t version, size_t operand_count, size_t result_count) {
  if (version != kProgramVersion)
    fail("the program has version {}, and this release of regraft knows version {}", version, kProgramVersion);
  if (operand_count < kFactorCount) fail("a product needs two factors");
  Program program = Parser(text, operand_count - kFactorCount).parse();
  if (program.results.size() != result_count)
    fail("the program returns {} values for {} outputs", program.results.size(), result_count);
  return program;
}

}  // namespace regraft::fuse
