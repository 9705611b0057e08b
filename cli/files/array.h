#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <vector>

namespace tarn::cli {

static_assert(std::endian::native == std::endian::little, "the file code assumes a little-endian CPU");

using Bytes = std::vector<std::byte>;
using ByteView = std::span<const std::byte>;

inline std::string_view as_text(ByteView bytes) { return {reinterpret_cast<const char*>(bytes.data()), bytes.size()}; }

enum class Element { Float16, Float32, Float64, Uint8, Int8, Uint16, Int16, Int32, Int64, Bool };

struct ElementTraits {
  Element element;
  // NumPy's name, and its type code without the byte order.
  std::string_view name;
  std::string_view code;
  std::size_t size;
};

std::span<const ElementTraits> list_element_traits();
const ElementTraits& get_traits(Element element);

// The contents of a file, in row-major order.
struct Array {
  Element element = Element::Uint8;
  std::vector<std::int64_t> shape{};
  Bytes bytes{};
};

// Axis i of the result is axis axes[i] of the array. It is reversed if bit i of `reversed` is set.
Array transpose(const Array& array, const std::vector<std::size_t>& axes, std::uint64_t reversed = 0);

void swap_byte_order(Array& array);

// `bytes` may have any alignment.
template <typename Stored, typename Result = Stored>
std::vector<Result> read_elements(ByteView bytes) {
  std::vector<Result> elements(bytes.size() / sizeof(Stored));
  for (std::size_t i = 0; i < elements.size(); ++i) {
    Stored element;
    std::memcpy(&element, &bytes[i * sizeof(Stored)], sizeof(Stored));
    elements[i] = element;
  }
  return elements;
}

template <typename From, typename To, typename Convert>
Array convert_elements(const Array& array, Element element, const Convert& convert) {
  const std::size_t count = array.bytes.size() / sizeof(From);
  Array result{element, array.shape, Bytes(count * sizeof(To))};
  for (std::size_t i = 0; i < count; ++i) {
    From from;
    std::memcpy(&from, &array.bytes[i * sizeof(From)], sizeof(From));
    const To to = convert(from);
    std::memcpy(&result.bytes[i * sizeof(To)], &to, sizeof(To));
  }
  return result;
}

}  // namespace tarn::cli
