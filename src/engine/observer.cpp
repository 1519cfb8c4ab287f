#include "engine/observer.h"

namespace regraft {
namespace {

thread_local const ChangeObserver* current = nullptr;

}  // namespace

ChangeObserver::ChangeObserver(FunctionRef<void(const Change&)> listener) : listener_(listener) { current = this; }

ChangeObserver::~ChangeObserver() { current = nullptr; }

bool is_observed() { return current != nullptr; }

void announce(const Change& change) {
  if (is_observed() && !change.replacements.empty()) current->listener_(change);
}

void announce(std::string_view name, std::span<Node* const> old_nodes, std::span<Node* const> new_nodes,
              std::span<Value* const> olds, std::span<Value* const> news) {
  if (!is_observed()) return;
  std::vector<Editor::Replacement> replacements;
  for (size_t i = 0; i < olds.size(); ++i) {
    if (olds[i] != nullptr) replacements.push_back({olds[i], news[i]});
  }
  announce({name, nullptr, old_nodes, new_nodes, replacements});
}

}  // namespace regraft
