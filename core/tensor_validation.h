#pragma once

#include <cstdint>
#include <string_view>

#include "core/error.h"
#include "tarn/tensor_info.h"

namespace tarn {

inline constexpr std::int64_t kMaxAxis = std::int64_t{1} << 30;
inline constexpr std::int64_t kMaxBytes = sizeof(void*) == 4 ? INT32_MAX : std::int64_t{1} << 40;

// A tensor exceeds one of those limits. This has its own type so that a caller that knows the tensor's name can add it.
class TensorSizeError : public Error {
 public:
  explicit TensorSizeError(const std::string& message) : Error(StatusCode::Unsupported, message) {}
};

// Throws unless the descriptor is valid. Messages call the tensor `operand_name`.
void check_tensor(const TensorInfo& info, std::string_view operand_name);

// Throws unless `other` has the type and layout of `input`.
void check_same_format(const TensorInfo& input, const TensorInfo& other, std::string_view operand_name);

// Throws unless `other`, which has the type of `input`, also has its scale and zero point.
void check_same_quantization(const TensorInfo& input, const TensorInfo& other, std::string_view operand_name);

// Throws unless the list is empty or has one value in [lowest, highest] for each of `axes` spatial axes.
// Returns it, with `fallback` for each value if it is empty.
Dims resolve_spatial_list(const Dims& list, std::string_view name, std::size_t axes, std::int64_t fallback,
                          std::int64_t lowest, std::int64_t highest = kMaxAxis);

}  // namespace tarn
