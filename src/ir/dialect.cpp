#include "ir/dialect.h"

#include <map>
#include <mutex>

namespace regraft {
namespace {

std::vector<const Dialect*>& registered() {
  static std::vector<const Dialect*> all;
  return all;
}

}  // namespace

void register_dialect(const Dialect& dialect) {
  if (find_dialect(dialect.name()) == nullptr) registered().push_back(&dialect);
}

const Dialect* find_dialect(std::string_view name) {
  for (const Dialect* dialect : registered()) {
    if (dialect->name() == name) return dialect;
  }
  return nullptr;
}

std::span<const Dialect* const> dialects() { return registered(); }

const Op& resolve_op(std::string_view domain, std::string_view name) {
  if (const Dialect* dialect = find_dialect(domain)) {
    if (const Op* op = dialect->find_op(name)) return *op;
  }
  static std::mutex mutex;
  static std::map<std::pair<std::string, std::string>, Op> undescribed;
  const std::lock_guard lock(mutex);
  const auto [entry, added] = undescribed.try_emplace({std::string(domain), std::string(name)});
  if (added) entry->second = Op{.domain = std::string(domain), .name = std::string(name)};
  return entry->second;
}

}  // namespace regraft
