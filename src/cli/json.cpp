#include "cli/json.h"

#include <nlohmann/json.hpp>

namespace regraft::cli {

struct Json::Value {
  nlohmann::json json;
};

Json::Json() : value_(std::make_unique<Value>()) {}
Json::Json(bool value) : Json() { value_->json = value; }
Json::Json(int64_t value) : Json() { value_->json = value; }
Json::Json(double value) : Json() { value_->json = value; }
Json::Json(std::string_view text) : Json() { value_->json = std::string(text); }
Json::Json(const Json& other) : Json() { value_->json = other.value_->json; }
Json::Json(Json&& other) noexcept = default;
Json::~Json() = default;

Json& Json::operator=(Json other) noexcept {
  value_ = std::move(other.value_);
  return *this;
}

Json Json::object(std::initializer_list<std::pair<std::string_view, Json>> members) {
  Json result;
  result.value_->json = nlohmann::json::value_t::object;
  for (const auto& [key, value] : members) result.set(key, value);
  return result;
}

Json Json::array() {
  Json result;
  result.value_->json = nlohmann::json::value_t::array;
  return result;
}

void Json::set(std::string_view key, Json value) { value_->json[std::string(key)] = std::move(value.value_->json); }
void Json::push(Json value) { value_->json.push_back(std::move(value.value_->json)); }

std::string Json::dump() const { return value_->json.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace); }

}  // namespace regraft::cli
