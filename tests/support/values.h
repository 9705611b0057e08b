#pragma once

#include <gtest/gtest.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "tarn/tensor_info.h"

// Tests hold elements of every type as doubles: the value for floats, and the quantized value for integers.
namespace tarn::test {

inline constexpr std::array kPoolableTypes{DataType::F32, DataType::F16, DataType::QU8, DataType::QS8, DataType::QS16};
inline constexpr std::array kAllTypes{DataType::F32, DataType::F16, DataType::QU8, DataType::QS8, DataType::QS16,
                                      DataType::S32, DataType::S64, DataType::F64, DataType::Bool};
inline constexpr std::array kLayouts{Layout::NCHW, Layout::NHWC};

inline bool is_float(DataType type) { return type == DataType::F32 || type == DataType::F16; }

// Returns an element's bits, in the low end of the word. A NaN keeps its sign and the top of its payload.
std::uint64_t encode(DataType type, double value);
double decode(DataType type, std::uint64_t bits);
// Returns `value` rounded to the element type.
inline double stored(DataType type, double value) { return decode(type, encode(type, value)); }

// Compares bits, so NaNs can be equal and the two zeros differ.
testing::AssertionResult identical(const std::vector<double>& actual, const std::vector<double>& expected);

enum class Region { Inner, WithBorder };

Dims get_region_shape(const TensorInfo& info, Region region);
// Returns each element's offset from the start of the memory, in elements and in row-major order.
std::vector<std::size_t> get_element_offsets(const TensorInfo& info, Region region = Region::Inner);

// Formats a descriptor for failure messages.
std::string describe(const TensorInfo& info);

}  // namespace tarn::test
