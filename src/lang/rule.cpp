#include "lang/rule.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "support/text.h"

namespace regraft {

std::string Location::text() const {
  std::string line;
  for (const char c : source->text(span)) {
    const bool blank = c == ' ' || c == '\t' || c == '\r' || c == '\n';
    if (!blank || !line.ends_with(' ')) line += blank ? ' ' : c;
  }
  return printable(line);
}

std::string Location::file_and_line() const {
  return fmt::format("{}:{}", printable(source->name()), source->line(span));
}

void Rule::add_tag(std::string tag) {
  const auto* known = std::ranges::find(kFlagTags, tag);
  if (known != std::end(kFlagTags)) flags |= 1U << static_cast<unsigned>(known - kFlagTags);
  tags.push_back(std::move(tag));
}

bool Rule::has_tag(std::string_view tag) const { return std::ranges::count(tags, tag) > 0; }

void append_new(std::vector<const Rule*>& rules, const std::vector<const Rule*>& more) {
  const std::set<const Rule*> present(rules.begin(), rules.end());
  std::ranges::copy_if(more, std::back_inserter(rules), [&](const Rule* rule) { return !present.contains(rule); });
}

}  // namespace regraft
