#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

namespace regraft::cli {

/// A JSON value under construction. It keeps nlohmann-json, which is slow to compile, out of the commands.
class Json {
 public:
  /// Null.
  Json();
  Json(bool value);
  Json(int64_t value);
  Json(double value);
  Json(std::string_view text);
  Json(const char* text) : Json(std::string_view(text)) {}
  Json(const std::string& text) : Json(std::string_view(text)) {}
  template <std::integral T>
  Json(T value) : Json(static_cast<int64_t>(value)) {}

  Json(const Json& other);
  Json(Json&& other) noexcept;
  Json& operator=(Json other) noexcept;
  ~Json();

  static Json object(std::initializer_list<std::pair<std::string_view, Json>> members = {});
  static Json array();

  template <typename Range>
  static Json array_of(const Range& items) {
    Json list = array();
    for (const auto& item : items) list.push(item);
    return list;
  }

  /// From a map, or from any other range of pairs.
  template <typename Range>
  static Json object_of(const Range& members) {
    Json result = object();
    for (const auto& [key, value] : members) result.set(key, value);
    return result;
  }

  void set(std::string_view key, Json value);
  void push(Json value);

  /// One line of ASCII with sorted keys. Invalid UTF-8 becomes U+FFFD, and a number that is not finite null.
  std::string dump() const;

 private:
  struct Value;
  std::unique_ptr<Value> value_;
};

}  // namespace regraft::cli
