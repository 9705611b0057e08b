#include "cli/files/array.h"

#include <algorithm>
#include <array>

namespace tarn::cli {
namespace {

constexpr std::array<ElementTraits, 10> kElements{{{Element::Float16, "float16", "f2", 2},
                                                   {Element::Float32, "float32", "f4", 4},
                                                   {Element::Float64, "float64", "f8", 8},
                                                   {Element::Uint8, "uint8", "u1", 1},
                                                   {Element::Int8, "int8", "i1", 1},
                                                   {Element::Uint16, "uint16", "u2", 2},
                                                   {Element::Int16, "int16", "i2", 2},
                                                   {Element::Int32, "int32", "i4", 4},
                                                   {Element::Int64, "int64", "i8", 8},
                                                   {Element::Bool, "bool", "b1", 1}}};

struct StridedAxis {
  std::int64_t count;
  std::int64_t stride;
};

// Copies `run_bytes` from each address that the nested loops visit, and returns the end of the output.
std::byte* gather(const std::byte* from, std::span<const StridedAxis> loops, std::int64_t run_bytes, std::byte* to) {
  if (loops.empty()) return std::copy_n(from, run_bytes, to);
  for (std::int64_t i = 0; i < loops[0].count; ++i)
    to = gather(from + i * loops[0].stride, loops.subspan(1), run_bytes, to);
  return to;
}

}  // namespace

std::span<const ElementTraits> list_element_traits() { return kElements; }

const ElementTraits& get_traits(Element element) {
  return *std::ranges::find(kElements, element, &ElementTraits::element);
}

Array transpose(const Array& array, const std::vector<std::size_t>& axes, std::uint64_t reversed) {
  Array result{.element = array.element, .bytes = Bytes(array.bytes.size())};
  for (const std::size_t axis : axes) result.shape.push_back(array.shape[axis]);
  if (array.bytes.empty()) return result;

  auto run_bytes = static_cast<std::int64_t>(get_traits(array.element).size);
  std::vector<std::int64_t> strides(array.shape.size(), run_bytes);
  for (std::size_t axis = strides.size(); axis > 1; --axis)
    strides[axis - 2] = strides[axis - 1] * array.shape[axis - 1];

  const std::byte* first = array.bytes.data();
  std::vector<StridedAxis> loops;
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const StridedAxis loop{result.shape[i], strides[axes[i]]};
    const bool is_reversed = (reversed >> i & 1) != 0;
    if (is_reversed) first += (loop.count - 1) * loop.stride;
    if (loop.count > 1) loops.push_back({loop.count, is_reversed ? -loop.stride : loop.stride});
  }
  for (; !loops.empty() && loops.back().stride == run_bytes; loops.pop_back()) run_bytes *= loops.back().count;
  gather(first, loops, run_bytes, result.bytes.data());
  return result;
}

void swap_byte_order(Array& array) {
  const std::size_t size = get_traits(array.element).size;
  for (std::size_t i = 0; i < array.bytes.size(); i += size) std::ranges::reverse(std::span(&array.bytes[i], size));
}

}  // namespace tarn::cli
