#include <algorithm>

#include "lang/comparison.h"
#include "lang/functions.h"

namespace regraft {
namespace {

using List = Term::List;
using Context = FunctionContext;

constexpr Term::Unknown kUnknown;

/// A longer list is unknown, so that a size in a model cannot exhaust memory.
constexpr int64_t kLongestList = int64_t{1} << 20;

/// Makes a function that takes a list, or a value for its elements, out of one that takes the items.
template <Term (*function)(const List&, Arguments)>
Term on_list(Arguments arguments, Context& /*context*/) {
  const Term list = arguments[0].to_list();
  return list.is_unknown() ? list : function(*list.get<List>(), arguments.subspan(1));
}

Term length(const List& items, Arguments /*rest*/) { return Dim(std::ssize(items)); }
Term same_items(const List& items, Arguments /*rest*/) { return items; }
Term reversed(const List& items, Arguments /*rest*/) { return List(items.rbegin(), items.rend()); }

Term item_at(const List& items, Arguments rest) {
  const auto index = rest[0].to_integer();
  if (!index || *index >= std::ssize(items) || *index < -std::ssize(items)) return kUnknown;
  return items[static_cast<size_t>(*index < 0 ? *index + std::ssize(items) : *index)];
}

Term slice(const List& items, Arguments rest) {
  const int64_t size = std::ssize(items);
  const auto begin = rest[0].is_none() ? 0 : rest[0].to_integer();
  const auto end = rest[1].is_none() ? size : rest[1].to_integer();
  if (!begin || !end) return kUnknown;
  const auto place = [&](int64_t index) {
    return items.begin() + std::clamp<int64_t>(index < 0 ? index + size : index, 0, size);
  };
  return List(place(*begin), std::max(place(*begin), place(*end)));
}

Term gather(const List& items, Arguments rest) {
  const Term indices = rest[0].to_list();
  if (indices.is_unknown()) return kUnknown;
  List result;
  for (const Term& index : *indices.get<List>()) result.push_back(item_at(items, {&index, 1}));
  return result;
}

Term index_of(const List& items, Arguments rest) {
  Term absent;
  for (size_t i = 0; i < items.size(); ++i) {
    const Answer same = equal(items[i], rest[0]);
    if (same == Answer::kYes) return Dim(static_cast<int64_t>(i));
    if (same == Answer::kUnknown) absent = kUnknown;
  }
  return absent;
}

Term contains(const List& items, Arguments rest) {
  Answer absent = Answer::kYes;
  for (const Term& item : items) absent = both(absent, !equal(item, rest[0]));
  return !absent;
}

Term all(const List& items, Arguments /*rest*/) {
  Answer result = Answer::kYes;
  for (const Term& item : items) result = both(result, item.truth());
  return result;
}

Term any(const List& items, Arguments /*rest*/) {
  Answer none = Answer::kYes;
  for (const Term& item : items) none = both(none, !item.truth());
  return !none;
}

Term sorted(const List& items, Arguments /*rest*/) {
  if (!std::ranges::all_of(items, [](const Term& item) { return item.to_integer().has_value(); })) return kUnknown;
  List result = items;
  std::ranges::sort(result, {}, [](const Term& item) { return item.to_dim().value(); });
  return result;
}

Term joined(const List& lists, Arguments /*rest*/) {
  List result;
  for (const Term& item : lists) {
    const Term list = item.to_list();
    if (list.is_unknown() || std::ssize(result) > kLongestList) return kUnknown;
    result.insert(result.end(), list.get<List>()->begin(), list.get<List>()->end());
  }
  return result;
}

Term repeat(const Term& item, const Term& times) {
  const auto count = times.to_integer();
  if (!count || *count > kLongestList) return kUnknown;
  return List(static_cast<size_t>(std::max<int64_t>(*count, 0)), item);
}

Term range(Arguments arguments, Context& /*context*/) {
  const Dim begin = arguments.size() == 2 ? arguments[0].to_dim() : 0;
  const Dim count = arguments.back().to_dim() - begin;
  if (!count.is_static() || count.value() > kLongestList) return kUnknown;
  List result;
  for (int64_t i = 0; i < count.value(); ++i) result.emplace_back(begin + i);
  return result;
}

Term broadcast_shapes(Arguments arguments, Context& /*context*/) {
  const auto a = arguments[0].to_dims();
  const auto b = arguments[1].to_dims();
  const auto result = a && b ? broadcast(*a, *b) : std::nullopt;
  return result ? Term::of(*result) : Term(kUnknown);
}

Term bytes_of(Arguments arguments, Context& /*context*/) {
  List result;
  for (const char byte : arguments[0].require_string()) result.emplace_back(Dim(static_cast<unsigned char>(byte)));
  return result;
}

constexpr BuiltinFunction kFunctions[] = {
    {"[]", 2, 2, on_list<item_at>},
    {"[:]", 3, 3, on_list<slice>},
    {"++", 2, 2,
     [](Arguments a, Context&) {
       return joined({a[0], a[1]}, {});
     }},
    {"in", 2, 2,
     [](Arguments a, Context& context) {
       return on_list<contains>(List{a[1], a[0]}, context);
     }},
    {"values", 1, 1, on_list<same_items>},
    {"len", 1, 1, on_list<length>},
    {"gather", 2, 2, on_list<gather>},
    {"index", 2, 2, on_list<index_of>},
    {"all", 1, 1, on_list<all>},
    {"any", 1, 1, on_list<any>},
    {"sorted", 1, 1, on_list<sorted>},
    {"reversed", 1, 1, on_list<reversed>},
    {"joined", 1, 1, on_list<joined>},
    {"range", 1, 2, range},
    {"repeat", 2, 2, [](Arguments a, Context&) { return repeat(a[0], a[1]); }},
    {"ones", 1, 1, [](Arguments a, Context&) { return repeat(Dim(1), a[0]); }},
    {"zeros", 1, 1, [](Arguments a, Context&) { return repeat(Dim(0), a[0]); }},
    {"bytes", 1, 1, bytes_of},
    {"broadcast", 2, 2, broadcast_shapes},
};

}  // namespace

std::span<const BuiltinFunction> list_functions() { return kFunctions; }

}  // namespace regraft
