#include "formats/onnx/tensors.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <optional>
#include <utility>

#include "formats/onnx/message.h"
#include "tarn/text.h"

namespace tarn::formats::onnx {
namespace {

static_assert(std::endian::native == std::endian::little, "constants are used without byte swapping");

// The field numbers of TensorProto.
namespace tensor_field {
enum : std::uint32_t {
  Shape = 1,
  Type,
  Segment,
  Floats,
  Int32s,
  Int64s = 7,
  Name,
  Raw,
  Doubles,
  External = 13,
  Location
};
}  // namespace tensor_field

// Follows ValueInfoProto.type to TypeProto.tensor_type.
std::optional<std::string_view> find_tensor_type(std::string_view value_info) {
  return find_field(get_bytes(value_info, 2), 1, &Message::read_bytes);
}

struct ExternalRange {
  std::string location;
  std::uint64_t offset = 0;
  std::optional<std::uint64_t> length;

  void add_entry(std::string_view entry) {
    const std::string key = get_name(entry, 1);
    const std::string value = get_name(entry, 2);
    if (key == "location") location = value;
    if (key != "offset" && key != "length") return;
    std::uint64_t number = 0;
    const auto [end, error] = std::from_chars(value.data(), value.data() + value.size(), number);
    if (error != std::errc() || end != value.data() + value.size()) {
      throw_invalid_argument("a constant's {} in its external data is {}, which is not a number", key,
                             quote_name(value));
    }
    (key == "offset" ? offset : length.emplace()) = number;
  }
};

// Reads the repeated field for the constant's type. int32_data also holds narrower integers and float16 bits.
std::vector<std::byte> read_typed_list(std::string_view tensor, const Constant& constant, std::size_t element_bytes) {
  std::uint32_t list = constant.int64 ? tensor_field::Int64s : tensor_field::Int32s;
  if (constant.info.type == DataType::F32) list = tensor_field::Floats;
  if (constant.info.type == DataType::F64) list = tensor_field::Doubles;
  std::vector<std::byte> data;
  const auto append = [&](auto value) {
    const auto bytes = std::as_bytes(std::span(&value, 1)).first(element_bytes);
    data.insert(data.end(), bytes.begin(), bytes.end());
    check_limit(data.size(), kMaxFileBytes / 2, "bytes in a constant that is a list of numbers");
  };
  for (Message message(tensor); message.next();) {
    if (message.field() != list) continue;
    if (list == tensor_field::Floats) {
      message.for_each_float(append);
    } else if (list == tensor_field::Doubles) {
      message.for_each_double(append);
    } else {
      message.for_each_integer(append);
    }
  }
  return data;
}

void read_axis(std::string_view dimension, ModelInput& input) {
  std::int64_t size = ModelInput::kOpen;
  std::string name;
  for (Message message(dimension); message.next();) {
    if (message.field() == 1) size = std::max(message.read_integer(), ModelInput::kOpen);
    if (message.field() == 2) name = message.read_name();
  }
  input.info.shape.push_back(size);
  if (input.info.shape.overflowed()) throw MissingFeature(tarn::format("more than {} axes", Dims::kCapacity));
  // Converters write "?" for every unknown size, so it does not name one axis.
  input.axis_names.push_back(name == "?" ? "" : name);
}

}  // namespace

DataType to_data_type(std::int64_t element_type) {
  struct ElementType {
    std::string_view name;
    std::optional<DataType> type{};
  };
  static constexpr std::array<ElementType, 17> kTypes{{{"undefined"},
                                                       {"float", DataType::F32},
                                                       {"uint8", DataType::QU8},
                                                       {"int8", DataType::QS8},
                                                       {"uint16"},
                                                       {"int16", DataType::QS16},
                                                       {"int32", DataType::S32},
                                                       {"int64", DataType::S32},
                                                       {"string"},
                                                       {"bool", DataType::Bool},
                                                       {"float16", DataType::F16},
                                                       {"double", DataType::F64},
                                                       {"uint32"},
                                                       {"uint64"},
                                                       {"complex64"},
                                                       {"complex128"},
                                                       {"bfloat16"}}};
  if (element_type < 0 || element_type >= std::ssize(kTypes)) {
    throw MissingFeature(tarn::format("ONNX's element type {}", element_type));
  }
  const ElementType& entry = kTypes[static_cast<std::size_t>(element_type)];
  if (!entry.type) throw MissingFeature(tarn::format("the element type {}", entry.name));
  return *entry.type;
}

std::string get_tensor_name(std::string_view tensor) { return get_name(tensor, tensor_field::Name); }
std::string get_value_name(std::string_view value_info) { return get_name(value_info, 1); }

Constant read_tensor(std::string_view tensor, const SharedBytes& file, ExternalDataReader& external_data) {
  Constant constant;
  std::int64_t type = 0;
  std::optional<std::string_view> raw;
  ExternalRange external;
  bool is_external = false;
  for (Message message(tensor); message.next();) {
    if (message.field() == tensor_field::Shape)
      message.for_each_integer([&](std::int64_t size) { constant.info.shape.push_back(size); });
    if (message.field() == tensor_field::Type) type = message.read_integer();
    if (message.field() == tensor_field::Segment) throw MissingFeature("a constant in segments");
    if (message.field() == tensor_field::Raw) raw = message.read_bytes();
    if (message.field() == tensor_field::External) external.add_entry(message.read_bytes());
    if (message.field() == tensor_field::Location) is_external = message.read_integer() != 0;
  }
  if (constant.info.shape.overflowed()) throw MissingFeature(tarn::format("more than {} axes", Dims::kCapacity));
  constant.info.type = to_data_type(type);
  constant.int64 = type == kInt64;
  const std::size_t element_bytes = constant.int64 ? sizeof(std::int64_t) : element_size(constant.info.type);
  const std::uint64_t expected_bytes = get_constant_bytes(constant.info.shape, element_bytes);
  const auto check_size = [&](std::uint64_t bytes) {
    if (bytes == expected_bytes) return;
    throw_invalid_argument("the constant {} has {} bytes of data, but its shape {} needs {}",
                           quote_name(get_tensor_name(tensor)), bytes, to_string(constant.info.shape), expected_bytes);
  };

  if (is_external) {
    check_size(external.length.value_or(expected_bytes));
    constant.data = external_data.read(external.location, external.offset, expected_bytes);
  } else if (raw) {
    check_size(raw->size());
    constant.data = file.share(std::as_bytes(std::span(*raw)));
  } else {
    constant.data = read_typed_list(tensor, constant, element_bytes);
    check_size(constant.data.size());
  }
  const auto is_invalid_bool = [](std::byte byte) { return byte > std::byte{1}; };
  if (constant.info.type == DataType::Bool && std::ranges::any_of(std::as_const(constant.data), is_invalid_bool)) {
    throw_invalid_argument("the bool constant {} has a value other than 0 and 1", quote_name(get_tensor_name(tensor)));
  }
  return constant;
}

ModelInput read_input(std::string_view value_info) {
  const std::optional<std::string_view> tensor_type = find_tensor_type(value_info);
  if (!tensor_type) throw MissingFeature("an input that is not a tensor");
  const std::int64_t type = get_integer(*tensor_type, 1);
  const std::optional<std::string_view> shape = find_field(*tensor_type, 2, &Message::read_bytes);
  if (to_data_type(type) == DataType::F64) throw MissingFeature("an input of type double");
  ModelInput input{.info = {.type = to_data_type(type)}, .any_shape = !shape, .int64 = type == kInt64};
  for (Message message(shape.value_or("")); message.next();) {
    if (message.field() == 1) read_axis(message.read_bytes(), input);
  }
  return input;
}

}  // namespace tarn::formats::onnx
