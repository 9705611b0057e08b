#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tarn/text.h"

namespace tarn::formats::onnx {

// An AttributeProto.
struct Attribute {
  std::string name{};
  std::string_view bytes{};
  // The number of the field that holds the value, or 0 if it is unknown.
  std::uint32_t value_field = 0;
  // In a function's body, this may name the function's attribute that supplies the value.
  std::string reference{};
  bool is_read = false;
};

Attribute parse_attribute(std::string_view bytes);

// A node's attributes. An attribute that is never read is reported as unsupported, so none is ignored by accident.
// An attribute of the wrong type is reported too, and reads as absent.
class Attributes {
 public:
  Attributes(std::string op_type, std::int64_t opset, std::size_t output_count, std::vector<Attribute> attributes)
      : op_type_(std::move(op_type)), opset_(opset), output_count_(output_count), attributes_(std::move(attributes)) {}

  [[nodiscard]] std::int64_t opset() const { return opset_; }
  // Omitted optional outputs are not counted.
  [[nodiscard]] std::size_t output_count() const { return output_count_; }

  std::optional<std::int64_t> find_integer(std::string_view name);
  std::optional<float> find_float(std::string_view name);
  std::optional<std::string_view> find_string(std::string_view name);
  // Returns a TensorProto.
  std::optional<std::string_view> find_tensor(std::string_view name);
  std::optional<std::vector<std::int64_t>> find_integers(std::string_view name);
  std::optional<std::vector<float>> find_floats(std::string_view name);

  // For an absent attribute these return `fallback`, false, an empty list, or the first of `choices`.
  std::int64_t get_integer(std::string_view name, std::int64_t fallback) {
    return find_integer(name).value_or(fallback);
  }
  float get_float(std::string_view name, float fallback) { return find_float(name).value_or(fallback); }
  bool get_flag(std::string_view name);
  std::vector<std::int64_t> get_integers(std::string_view name) {
    return find_integers(name).value_or(std::vector<std::int64_t>());
  }
  std::vector<float> get_floats(std::string_view name) { return find_floats(name).value_or(std::vector<float>()); }
  template <typename T>
  T get_choice(std::string_view name, std::initializer_list<std::pair<std::string_view, T>> choices) {
    const std::string_view text = find_string(name).value_or(choices.begin()->first);
    const auto* choice = std::ranges::find(choices, text, &std::pair<std::string_view, T>::first);
    if (choice != choices.end()) return choice->second;
    reject(std::string(name) + " = " + quote_name(text));
    return {};
  }

  // Reports an unsupported `feature` of this operator, such as "p = 3".
  void reject(std::string_view feature);
  // Returns the causes for an UnsupportedOp: the rejected features and the unread attributes.
  [[nodiscard]] std::vector<std::string> list_unsupported() const;

 private:
  template <typename Value, typename Read>
  std::optional<Value> find(std::string_view name, std::uint32_t field, const Read& read_field);

  std::string op_type_;
  std::int64_t opset_;
  std::size_t output_count_;
  std::vector<Attribute> attributes_;
  std::vector<std::string> rejected_;
};

}  // namespace tarn::formats::onnx
