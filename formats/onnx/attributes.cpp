#include "formats/onnx/attributes.h"

#include "formats/onnx/message.h"

namespace tarn::formats::onnx {
namespace {

// The field numbers of AttributeProto. Up to Graphs, each is one more than the value of Type that selects it.
namespace attribute_field {
enum : std::uint32_t {
  Name = 1,
  Float,
  Integer,
  String,
  Tensor,
  Floats = 7,
  Integers,
  Graphs = 11,
  Type = 20,
  Reference
};
}  // namespace attribute_field

template <typename T>
auto append_to(std::vector<T>& list) {
  return [&list](T value) {
    constexpr std::size_t kMaxListLength = std::size_t{1} << 20;
    list.push_back(value);
    check_limit(list.size(), kMaxListLength, "numbers in an attribute");
  };
}

}  // namespace

Attribute parse_attribute(std::string_view bytes) {
  Attribute attribute{.bytes = bytes};
  std::int64_t type = 0;
  for (Message message(bytes); message.next();) {
    const std::uint32_t field = message.field();
    if (field == attribute_field::Name) attribute.name = message.read_name();
    if (field == attribute_field::Type) type = message.read_integer();
    if (field == attribute_field::Reference) attribute.reference = message.read_name();
    // The oldest files do not state the type.
    if (field >= attribute_field::Float && field <= attribute_field::Graphs) attribute.value_field = field;
  }
  if (type == 0) return attribute;
  const bool is_known = type > 0 && std::cmp_less(type, +attribute_field::Graphs);
  attribute.value_field = is_known ? static_cast<std::uint32_t>(type) + 1 : attribute_field::Type;
  return attribute;
}

template <typename Value, typename Read>
std::optional<Value> Attributes::find(std::string_view name, std::uint32_t field, const Read& read_field) {
  const auto attribute = std::ranges::find(attributes_, name, &Attribute::name);
  if (attribute == attributes_.end()) return std::nullopt;
  attribute->is_read = true;
  if (attribute->value_field != field && attribute->value_field != 0) {
    reject(tarn::format("{} of the wrong type", name));
    return std::nullopt;
  }
  // Some writers omit a value of zero.
  Value value{};
  for (Message message(attribute->bytes); message.next();) {
    if (message.field() == field) read_field(message, value);
  }
  return value;
}

std::optional<std::int64_t> Attributes::find_integer(std::string_view name) {
  return find<std::int64_t>(name, attribute_field::Integer,
                            [](Message& field, auto& value) { value = field.read_integer(); });
}

std::optional<float> Attributes::find_float(std::string_view name) {
  return find<float>(name, attribute_field::Float, [](Message& field, auto& value) { value = field.read_float(); });
}

std::optional<std::string_view> Attributes::find_string(std::string_view name) {
  return find<std::string_view>(name, attribute_field::String,
                                [](Message& field, auto& value) { value = field.read_bytes(); });
}

std::optional<std::string_view> Attributes::find_tensor(std::string_view name) {
  return find<std::string_view>(name, attribute_field::Tensor,
                                [](Message& field, auto& value) { value = field.read_bytes(); });
}

std::optional<std::vector<std::int64_t>> Attributes::find_integers(std::string_view name) {
  return find<std::vector<std::int64_t>>(name, attribute_field::Integers,
                                         [](Message& field, auto& list) { field.for_each_integer(append_to(list)); });
}

std::optional<std::vector<float>> Attributes::find_floats(std::string_view name) {
  return find<std::vector<float>>(name, attribute_field::Floats,
                                  [](Message& field, auto& list) { field.for_each_float(append_to(list)); });
}

bool Attributes::get_flag(std::string_view name) {
  const std::int64_t value = get_integer(name, 0);
  if (value != 0 && value != 1) reject(tarn::format("{} = {}", name, value));
  return value == 1;
}

void Attributes::reject(std::string_view feature) {
  rejected_.push_back(tarn::format("{} with {}", op_type_, feature));
}

std::vector<std::string> Attributes::list_unsupported() const {
  std::vector<std::string> causes = rejected_;
  for (const Attribute& attribute : attributes_) {
    if (attribute.is_read) continue;
    causes.push_back(tarn::format("{} with the attribute {}", op_type_, quote_name(attribute.name)));
  }
  return causes;
}

}  // namespace tarn::formats::onnx
