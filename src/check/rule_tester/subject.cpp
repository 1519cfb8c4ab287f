#include "check/rule_tester/subject.h"

#include <algorithm>
#include <set>

namespace regraft::tester {
namespace {

template <typename T>
void add_new(std::vector<T>& items, const T& item) {
  if (std::ranges::count(items, item) == 0) items.push_back(item);
}

class WordCollector {
 public:
  explicit WordCollector(Subject& subject) : subject_(subject) {}

  void visit(const Pattern& pattern) {
    if (!seen_.insert(&pattern).second) return;
    if (pattern.op != nullptr) visit(Term(pattern.op));
    if (pattern.dtype != DType::kUnknown) add_new(subject_.dtypes, pattern.dtype);
    visit(pattern.literal);
    for (const Pattern* child : pattern.children) visit(*child);
    for (const Clause& clause : pattern.clauses) visit(clause.expression);
    for (const TermPattern& dim : pattern.dims) {
      for (const Expression& size : dim.equal_to) visit(size);
    }
  }

  void visit(const Expression& expression) {
    visit(expression.literal);
    for (const Expression& child : expression.children) visit(child);
    if (expression.function != nullptr && expression.function->name == "marked") {
      if (const auto* label = expression.children[1].literal.get<std::string>()) add_new(subject_.marks, *label);
    }
    if (expression.definition == nullptr || !seen_.insert(expression.definition).second) return;
    for (const Clause& clause : expression.definition->clauses) visit(clause.expression);
    visit(expression.definition->result);
  }

 private:
  void visit(const Term& term) {
    if (const auto* op = term.get<const Op*>(); op != nullptr && (*op)->dialect != nullptr) {
      add_new(subject_.operators, *op);
      add_new(subject_.dialects, (*op)->dialect);
    } else if (const auto* real = term.get<Term::Real>()) {
      if (real->value == real->value) add_new(subject_.numbers, real->value);
    } else if (const auto* integer = term.get<Term::Integer>()) {
      add_new(subject_.numbers, static_cast<double>(integer->value.value()));
    } else if (const auto* text = term.get<std::string>()) {
      const DType dtype = parse_dtype(*text).value_or(DType::kUnknown);
      if (is_float(dtype) || is_integer(dtype) || dtype == DType::kBool) add_new(subject_.dtypes, dtype);
    } else if (const auto* list = term.get<Term::List>()) {
      for (const Term& item : *list) visit(item);
    }
  }

  Subject& subject_;
  std::set<const void*> seen_;
};

}  // namespace

Subject::Subject(const Rule& tested, const Dialect& fallback) : rule(&tested) {
  for (const auto& [tag, assumption] : kAssumptionTags) assumes.*assumption = std::ranges::count(rule->tags, tag) > 0;
  assumes.may_fail = std::ranges::count(rule->tags, "may_fail") > 0;
  WordCollector collector(*this);
  for (const Pattern* root : rule->roots) collector.visit(*root);
  dialect = dialects.empty() ? &fallback : dialects[0];
  add_new(dialects, dialect);
  for (const Clause& clause : rule->clauses) collector.visit(clause.expression);
  for (const Expression& result : rule->results) collector.visit(result);
}

}  // namespace regraft::tester
