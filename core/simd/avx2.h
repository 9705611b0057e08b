#pragma once

#include <immintrin.h>

#include "core/simd/unmasked.h"

namespace tarn::simd {
namespace {

inline constexpr Isa kIsa = Isa::Avx2;
inline constexpr Index kBytes = 32;
inline constexpr Index kRegisters = 16;
inline constexpr Index kLookupVectors = 2;

template <typename T>
using Vec = Vector<T, kBytes / sizeof(T)>;
using Floats = Vec<float>;
using Ints = Vec<std::int32_t>;

TARN_INLINE Floats add(Floats a, Floats b) { return a + b; }
TARN_INLINE Floats multiply(Floats a, Floats b) { return a * b; }
TARN_INLINE Floats multiply_add(Floats a, Floats b, Floats c) { return _mm256_fmadd_ps(a, b, c); }
TARN_INLINE Floats square_root(Floats a) { return _mm256_sqrt_ps(a); }
TARN_INLINE Floats to_float(Ints a) { return _mm256_cvtepi32_ps(as<__m256i>(a)); }
TARN_INLINE Ints truncate(Floats a) { return as<Ints>(_mm256_cvttps_epi32(a)); }

// x86's max and min return their second operand if either is NaN. A true comparison is all ones, which is a NaN.
TARN_INLINE Floats max_with_nan(Floats value, Floats accumulator) {
  return _mm256_or_ps(_mm256_max_ps(value, accumulator), _mm256_cmp_ps(value, value, _CMP_UNORD_Q));
}
TARN_INLINE Floats clamp_with_nan(Floats a, Floats low, Floats high) {
  return _mm256_min_ps(high, _mm256_max_ps(low, a));
}

TARN_INLINE Ints greater_or_nan(Floats a, Floats b) {
  return as<Ints>(_mm256_and_ps(_mm256_cmp_ps(b, b, _CMP_ORD_Q), _mm256_cmp_ps(a, b, _CMP_NLE_UQ)));
}
TARN_INLINE Ints less(Ints a, Ints b) { return a < b; }
template <typename V>
TARN_INLINE V select(Ints mask, V if_true, V if_false) {
  return as<V>(_mm256_blendv_ps(as<__m256>(if_false), as<__m256>(if_true), as<__m256>(mask)));
}

template <typename Lane, typename V>
TARN_INLINE Vec<Lane> widen(V elements) {
  constexpr bool kSigned = std::is_signed_v<LaneOf<V>>;
  if constexpr (sizeof(Lane) == 2) {
    return as<Vec<Lane>>(kSigned ? _mm256_cvtepi8_epi16(as<__m128i>(elements))
                                 : _mm256_cvtepu8_epi16(as<__m128i>(elements)));
  } else if constexpr (sizeof(LaneOf<V>) == 2) {
    return as<Vec<Lane>>(kSigned ? _mm256_cvtepi16_epi32(as<__m128i>(elements))
                                 : _mm256_cvtepu16_epi32(as<__m128i>(elements)));
  } else {
    const __m128i bytes = _mm_cvtsi64_si128(as<std::int64_t>(elements));
    return as<Vec<Lane>>(kSigned ? _mm256_cvtepi8_epi32(bytes) : _mm256_cvtepu8_epi32(bytes));
  }
}

template <typename Element, typename V>
TARN_INLINE auto narrow(V value) {
  using Result = Vector<Element, kBytes / sizeof(LaneOf<V>)>;
  const auto to_bytes = [](__m128i low, __m128i high) {
    return std::is_signed_v<Element> ? _mm_packs_epi16(low, high) : _mm_packus_epi16(low, high);
  };
  const __m128i low = _mm256_castsi256_si128(as<__m256i>(value));
  const __m128i high = _mm256_extracti128_si256(as<__m256i>(value), 1);
  if constexpr (sizeof(LaneOf<V>) == 2) {
    return as<Result>(to_bytes(low, high));
  } else if constexpr (sizeof(Element) == 2) {
    return as<Result>(_mm_packs_epi32(low, high));
  } else {
    const __m128i shorts = _mm_packs_epi32(low, high);
    return as<Result>(_mm_cvtsi128_si64(to_bytes(shorts, shorts)));
  }
}

TARN_INLINE Floats halves_to_floats(Vector<std::uint16_t, 8> bits) { return _mm256_cvtph_ps(as<__m128i>(bits)); }
TARN_INLINE auto floats_to_halves(Floats a) {
  return as<Vector<std::uint16_t, 8>>(_mm256_cvtps_ph(a, _MM_FROUND_TO_NEAREST_INT));
}

TARN_INLINE Vec<std::int16_t> multiply_q15(Vec<std::int16_t> a, Vec<std::int16_t> b) {
  return as<Vec<std::int16_t>>(_mm256_mulhrs_epi16(as<__m256i>(a), as<__m256i>(b)));
}

TARN_INLINE Vec<std::uint32_t> multiply_high(Vec<std::uint32_t> a, std::uint32_t b) {
  const __m256i factor = _mm256_set1_epi64x(b);
  const __m256i even = _mm256_mul_epu32(as<__m256i>(a), factor);
  const __m256i odd = _mm256_mul_epu32(_mm256_srli_epi64(as<__m256i>(a), 32), factor);
  return as<Vec<std::uint32_t>>(_mm256_blend_epi32(odd, _mm256_srli_epi64(even, 32), 0x55));
}

TARN_INLINE Ints sum_groups(Vec<std::uint8_t> bytes) {
  return as<Ints>(_mm256_sad_epu8(as<__m256i>(bytes), __m256i{}));
}

// Within each 128-bit half, one shuffle moves every lane to its position in one of the three results.
TARN_INLINE void store_interleaved(std::byte* address, Vec<std::int16_t> a, Vec<std::int16_t> b, Vec<std::int16_t> c) {
  const auto x = as<__m256i>(__builtin_shufflevector(a, a, 0, 3, 6, 1, 4, 7, 2, 5, 8, 11, 14, 9, 12, 15, 10, 13));
  const auto y = as<__m256i>(__builtin_shufflevector(b, b, 5, 0, 3, 6, 1, 4, 7, 2, 13, 8, 11, 14, 9, 12, 15, 10));
  const auto z = as<__m256i>(__builtin_shufflevector(c, c, 2, 5, 0, 3, 6, 1, 4, 7, 10, 13, 8, 11, 14, 9, 12, 15));
  const __m256i first = _mm256_blend_epi16(_mm256_blend_epi16(x, y, 0x92), z, 0x24);
  const __m256i second = _mm256_blend_epi16(_mm256_blend_epi16(x, y, 0x24), z, 0x49);
  const __m256i third = _mm256_blend_epi16(_mm256_blend_epi16(x, y, 0x49), z, 0x92);
  store_unaligned(address, _mm256_permute2x128_si256(first, second, 0x20));
  store_unaligned(address + kBytes, _mm256_blend_epi32(third, first, 0xF0));
  store_unaligned(address + (2 * kBytes), _mm256_permute2x128_si256(second, third, 0x31));
}

inline constexpr Index kWindows = 2;
inline constexpr Index kWindowBytes = 16;

TARN_INLINE Vec<std::uint8_t> pick_from_windows(Vec<std::uint8_t> base, const std::byte* row,
                                                const std::int32_t* starts, Vec<std::uint8_t> indices) {
  const __m256i windows =
      _mm256_set_m128i(load_unaligned<__m128i>(row + starts[1]), load_unaligned<__m128i>(row + starts[0]));
  return base | as<Vec<std::uint8_t>>(_mm256_shuffle_epi8(windows, as<__m256i>(indices)));
}

// Returns byte `byte` of the shuffle index that selects lane `source`, or zero if `source` is -1.
// 32-bit lanes are shuffled as lanes, and narrower ones as bytes.
template <std::size_t kLaneBytes>
constexpr std::uint8_t get_shuffle_index(int source, int byte) {
  return static_cast<std::uint8_t>(source < 0 || kLaneBytes == 4 ? source : (source * int{kLaneBytes}) + byte);
}

template <typename V, Index kVectors>
class LookupTable {
 public:
  TARN_INLINE explicit LookupTable(const Pack<V, kVectors>& vectors) : vectors_(vectors) {}

  // An index may be -1 only with kZeroes.
  template <bool kZeroes>
  [[nodiscard]] TARN_INLINE V pick(Vec<std::uint8_t> indices) const {
    const auto index = as<__m256i>(indices);
    if constexpr (sizeof(LaneOf<V>) == 4) {
      __m256 result = _mm256_permutevar8x32_ps(as<__m256>(vectors_[0]), index);
      if constexpr (kVectors == 2) {
        result = _mm256_blendv_ps(result, _mm256_permutevar8x32_ps(as<__m256>(vectors_[1]), index),
                                  as<__m256>(_mm256_slli_epi32(index, 28)));
      }
      return as<V>(kZeroes ? _mm256_andnot_ps(as<__m256>(_mm256_srai_epi32(index, 31)), result) : result);
    } else {
      __m256i result = lookup_bytes(as<__m256i>(vectors_[0]), index);
      if constexpr (kVectors == 2) {
        result = _mm256_blendv_epi8(result, lookup_bytes(as<__m256i>(vectors_[1]), index), _mm256_slli_epi16(index, 2));
      }
      return as<V>(result);
    }
  }

 private:
  // A byte shuffle stays within each half of the register.
  TARN_INLINE static __m256i lookup_bytes(__m256i bytes, __m256i index) {
    return _mm256_blendv_epi8(_mm256_shuffle_epi8(_mm256_permute2x128_si256(bytes, bytes, 0x00), index),
                              _mm256_shuffle_epi8(_mm256_permute2x128_si256(bytes, bytes, 0x11), index),
                              _mm256_slli_epi16(index, 3));
  }

  Pack<V, kVectors> vectors_;
};

}  // namespace
}  // namespace tarn::simd
