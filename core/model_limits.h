#pragma once

// The limits that both the model readers and the graph enforce. The manual states them.

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "core/error.h"
#include "tarn/dims.h"

namespace tarn {

// Neither protocol buffers nor FlatBuffers can address a larger file.
inline constexpr std::size_t kMaxFileBytes = INT32_MAX - 1;
// The limit applies separately to nodes, constants, inputs and outputs.
inline constexpr std::size_t kMaxItems = 100'000;
// The limit applies to the inputs and outputs of all nodes together.
inline constexpr std::size_t kMaxConnections = 1'000'000;

inline void check_limit(std::uint64_t count, std::uint64_t limit, std::string_view unit) {
  if (count > limit) throw_error(StatusCode::Unsupported, "the model is too large: the limit is {} {}", limit, unit);
}

// Unlike a tensor, a constant may have an axis of size 0. Throws if a size is negative or the product overflows.
inline std::uint64_t get_constant_bytes(const Dims& shape, std::size_t element_bytes) {
  if (shape.overflowed()) throw_error(StatusCode::Unsupported, "a constant has more than {} axes", Dims::kCapacity);
  std::uint64_t bytes = element_bytes;
  for (const std::int64_t size : shape) {
    if (size < 0 || __builtin_mul_overflow(bytes, static_cast<std::uint64_t>(size), &bytes)) {
      throw_invalid_argument("a constant has the invalid shape {}", to_string(shape));
    }
  }
  return bytes;
}

}  // namespace tarn
