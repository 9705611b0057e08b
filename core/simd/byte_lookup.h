#pragma once

// LookupTable for 16-byte targets. They include this header after defining ByteTable and lookup_bytes(), which returns
// 0 for an index that is out of range.

#include "core/simd/vector.h"

namespace tarn::simd {
namespace {

// Returns byte `byte` of the shuffle index that selects lane `source`, or zero if `source` is -1.
template <std::size_t kLaneBytes>
constexpr std::uint8_t get_shuffle_index(int source, int byte) {
  return static_cast<std::uint8_t>(source < 0 ? source : (source * int{kLaneBytes}) + byte);
}

template <typename V, Index kVectors>
class LookupTable {
 public:
  TARN_INLINE explicit LookupTable(const Pack<V, kVectors>& vectors) {
    TARN_UNROLL
    for (Index i = 0; i < kVectors; ++i) bytes_.val[i] = as<Vec<std::uint8_t>>(vectors[i]);
  }

  template <bool kZeroes>
  [[nodiscard]] TARN_INLINE V pick(Vector<std::uint8_t, 16> indices) const {
    return as<V>(lookup_bytes(bytes_, indices));
  }

 private:
  ByteTable<kVectors> bytes_;
};

}  // namespace
}  // namespace tarn::simd
