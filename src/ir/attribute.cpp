#include "ir/attribute.h"

#include <algorithm>
#include <bit>

namespace regraft {
namespace {

template <typename T>
bool same(const T& a, const T& b) {
  return a == b;
}
bool same(double a, double b) { return std::bit_cast<uint64_t>(a) == std::bit_cast<uint64_t>(b); }
bool same(const std::vector<double>& a, const std::vector<double>& b) {
  return std::ranges::equal(a, b, [](double x, double y) { return same(x, y); });
}
bool same(const Tensor& a, const Tensor& b) { return identical(a, b); }
bool same(const AttributeReference& a, const AttributeReference& b) { return a.name == b.name; }
bool same(Graph* /*a*/, Graph* /*b*/) { return false; }
bool same(OpaqueAttribute /*a*/, OpaqueAttribute /*b*/) { return false; }

}  // namespace

bool identical(const AttributeValue& a, const AttributeValue& b) {
  return a.index() == b.index() && std::visit([&b]<typename T>(const T& x) { return same(x, std::get<T>(b)); }, a);
}

}  // namespace regraft
