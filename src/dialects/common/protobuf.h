#pragma once

#include <cstdint>
#include <protozero/pbf_reader.hpp>
#include <string_view>
#include <vector>

// Reads protobuf's wire format in place.

namespace regraft {

/// What precedes a field on the wire: its number and wire type.
using Key = uint32_t;

constexpr Key varint_key(uint32_t number) { return number << 3U; }
constexpr Key fixed64_key(uint32_t number) { return number << 3U | 1U; }
constexpr Key bytes_key(uint32_t number) { return number << 3U | 2U; }
constexpr Key fixed32_key(uint32_t number) { return number << 3U | 5U; }

struct MalformedField : protozero::exception {
  explicit MalformedField(const char* at) : start(at) {}
  const char* start;
};

/// Steps through a message's fields. Throws a `MalformedField` where the bytes are no message.
class Fields {
 public:
  explicit Fields(std::string_view message) : reader_(message.data(), message.size()) {}

  bool next() {
    const char* start = reader_.data().data();
    try {
      if (!reader_.next()) return false;
      key = reader_.tag_and_type();
      switch (reader_.wire_type()) {
        case protozero::pbf_wire_type::varint: number = reader_.get_uint64(); break;
        case protozero::pbf_wire_type::fixed64: number = reader_.get_fixed64(); break;
        case protozero::pbf_wire_type::fixed32: number = reader_.get_fixed32(); break;
        default: {
          const protozero::data_view view = reader_.get_view();
          bytes = {view.data(), view.size()};
        }
      }
    } catch (const protozero::exception&) {
      throw MalformedField(start);
    }
    whole = {start, reader_.data().data()};
    return true;
  }

  int64_t integer() const { return static_cast<int64_t>(number); }

  Key key = 0;

  /// The key says which of the two holds the value.
  uint64_t number = 0;
  std::string_view bytes;

  /// The field with its key and length.
  std::string_view whole;

 private:
  protozero::pbf_reader reader_;
};

/// The last such field, as protobuf has it. If there is none, even `data()` is null.
inline std::string_view bytes_field(std::string_view message, Key key) {
  std::string_view found;
  for (Fields field(message); field.next();) {
    if (field.key == key) found = field.bytes;
  }
  return found;
}

inline int64_t integer_field(std::string_view message, Key key) {
  int64_t found = 0;
  for (Fields field(message); field.next();) {
    if (field.key == key) found = field.integer();
  }
  return found;
}

inline std::vector<std::string_view> repeated_field(std::string_view message, Key key) {
  std::vector<std::string_view> found;
  for (Fields field(message); field.next();) {
    if (field.key == key) found.push_back(field.bytes);
  }
  return found;
}

/// Whether `part` starts within `whole`.
inline bool lies_in(std::string_view whole, std::string_view part) {
  return reinterpret_cast<uintptr_t>(part.data()) - reinterpret_cast<uintptr_t>(whole.data()) < whole.size();
}

template <typename Visit>
void for_each_varint(std::string_view packed, const Visit& visit) {
  const char* end = packed.data() + packed.size();
  for (const char* at = packed.data(); at != end;) visit(protozero::decode_varint(&at, end));
}

}  // namespace regraft
