#pragma once

#include <cstdint>
#include <optional>
#include <protozero/pbf_reader.hpp>
#include <string>
#include <string_view>

#include "core/model_limits.h"

namespace tarn::formats::onnx {

// Iterates over a protocol buffer's fields. It checks each wire type, which protozero only asserts.
// Reading past the end throws protozero::exception.
class Message {
 public:
  explicit Message(std::string_view bytes) : reader_(bytes.data(), bytes.size()) {}

  // Skips the current field if it was not read.
  bool next() {
    if (is_unread_) reader_.skip();
    return is_unread_ = reader_.next();
  }
  [[nodiscard]] std::uint32_t field() const { return reader_.tag(); }

  std::int64_t read_integer() { return consume(protozero::pbf_wire_type::varint).get_int64(); }
  float read_float() { return consume(protozero::pbf_wire_type::fixed32).get_float(); }
  std::string_view read_bytes() {
    const protozero::data_view view = consume(protozero::pbf_wire_type::length_delimited).get_view();
    return {view.data(), view.size()};
  }
  std::string read_name() {
    constexpr std::size_t kMaxNameBytes = 4096;
    const std::string_view text = read_bytes();
    check_limit(text.size(), kMaxNameBytes, "bytes in a name");
    return std::string(text);
  }

  // A repeated field may be packed or not.
  void for_each_integer(const auto& visit) {
    if (!is_packed()) return visit(read_integer());
    for (const std::int64_t value : consume(reader_.wire_type()).get_packed_int64()) visit(value);
  }
  void for_each_float(const auto& visit) {
    if (!is_packed()) return visit(read_float());
    for (const float value : consume(reader_.wire_type()).get_packed_float()) visit(value);
  }
  void for_each_double(const auto& visit) {
    if (!is_packed()) return visit(consume(protozero::pbf_wire_type::fixed64).get_double());
    for (const double value : consume(reader_.wire_type()).get_packed_double()) visit(value);
  }

 private:
  [[nodiscard]] bool is_packed() const { return reader_.wire_type() == protozero::pbf_wire_type::length_delimited; }

  protozero::pbf_reader& consume(protozero::pbf_wire_type type) {
    if (reader_.wire_type() != type) throw protozero::unknown_pbf_wire_type_exception();
    is_unread_ = false;
    return reader_;
  }

  protozero::pbf_reader reader_;
  bool is_unread_ = false;
};

// Reads one field of a message with one of Message's members. If the field repeats, the last value applies.
template <typename Value>
std::optional<Value> find_field(std::string_view bytes, std::uint32_t field, Value (Message::*read)()) {
  std::optional<Value> value;
  for (Message message(bytes); message.next();) {
    if (message.field() == field) value = (message.*read)();
  }
  return value;
}

// An absent field is empty or 0.
inline std::string_view get_bytes(std::string_view bytes, std::uint32_t field) {
  return find_field(bytes, field, &Message::read_bytes).value_or("");
}
inline std::string get_name(std::string_view bytes, std::uint32_t field) {
  return find_field(bytes, field, &Message::read_name).value_or("");
}
inline std::int64_t get_integer(std::string_view bytes, std::uint32_t field) {
  return find_field(bytes, field, &Message::read_integer).value_or(0);
}

}  // namespace tarn::formats::onnx
