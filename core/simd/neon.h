#pragma once

#include <arm_neon.h>

#include "core/simd/unmasked.h"

namespace tarn::simd {
namespace {

inline constexpr Isa kIsa = Isa::Neon;
inline constexpr Index kBytes = 16;

template <typename T>
using Vec = Vector<T, kBytes / sizeof(T)>;
using Floats = Vec<float>;
using Ints = Vec<std::int32_t>;

TARN_INLINE Floats add(Floats a, Floats b) { return vaddq_f32(a, b); }
TARN_INLINE Floats multiply(Floats a, Floats b) { return vmulq_f32(a, b); }
TARN_INLINE Floats multiply_add(Floats a, Floats b, Floats c) { return vfmaq_f32(c, a, b); }
TARN_INLINE Floats to_float(Ints a) { return vcvtq_f32_s32(a); }
TARN_INLINE Ints truncate(Floats a) { return vcvtq_s32_f32(a); }
TARN_INLINE Floats max_with_nan(Floats value, Floats accumulator) { return vmaxq_f32(value, accumulator); }
TARN_INLINE Floats clamp_with_nan(Floats a, Floats low, Floats high) { return vminq_f32(high, vmaxq_f32(low, a)); }

TARN_INLINE uint32x4_t greater_or_nan(Floats a, Floats b) { return vbicq_u32(vceqq_f32(b, b), vcleq_f32(a, b)); }
TARN_INLINE uint32x4_t less(Ints a, Ints b) { return vcltq_s32(a, b); }
template <typename V>
TARN_INLINE V select(uint32x4_t mask, V if_true, V if_false) {
  return as<V>(vbslq_u32(mask, as<uint32x4_t>(if_true), as<uint32x4_t>(if_false)));
}

template <typename Lane, typename V>
TARN_INLINE Vec<Lane> widen(V elements) {
  constexpr bool kSigned = std::is_signed_v<LaneOf<V>>;
  if constexpr (sizeof(Lane) == 2) {
    return kSigned ? as<Vec<Lane>>(vmovl_s8(as<int8x8_t>(elements))) : as<Vec<Lane>>(vmovl_u8(as<uint8x8_t>(elements)));
  } else if constexpr (sizeof(LaneOf<V>) == 2) {
    return kSigned ? as<Vec<Lane>>(vmovl_s16(as<int16x4_t>(elements)))
                   : as<Vec<Lane>>(vmovl_u16(as<uint16x4_t>(elements)));
  } else {
    const auto bytes = as<Vector<LaneOf<V>, 8>>(vdup_n_u32(as<std::uint32_t>(elements)));
    return vmovl_s16(vget_low_s16(widen<std::int16_t>(bytes)));
  }
}

template <typename Element, typename V>
TARN_INLINE auto narrow(V value) {
  using Result = Vector<Element, kBytes / sizeof(LaneOf<V>)>;
  if constexpr (sizeof(LaneOf<V>) == 2) {
    return as<Result>(vmovn_s16(value));
  } else if constexpr (sizeof(Element) == 2) {
    return as<Result>(vmovn_s32(value));
  } else {
    const int16x4_t shorts = vmovn_s32(value);
    return as<Result>(vget_lane_u32(vreinterpret_u32_s8(vmovn_s16(vcombine_s16(shorts, shorts))), 0));
  }
}

TARN_INLINE Floats halves_to_floats(Vector<std::uint16_t, 4> bits) { return vcvt_f32_f16(vreinterpret_f16_u16(bits)); }
TARN_INLINE Vector<std::uint16_t, 4> floats_to_halves(Floats a) { return vreinterpret_u16_f16(vcvt_f16_f32(a)); }

TARN_INLINE Vec<std::int16_t> multiply_q15(Vec<std::int16_t> a, Vec<std::int16_t> b) { return vqrdmulhq_s16(a, b); }

TARN_INLINE Vec<std::uint32_t> multiply_high(Vec<std::uint32_t> a, std::uint32_t b) {
  return vcombine_u32(vshrn_n_u64(vmull_n_u32(vget_low_u32(a), b), 32),
                      vshrn_n_u64(vmull_n_u32(vget_high_u32(a), b), 32));
}

TARN_INLINE Ints sum_groups(Vec<std::uint8_t> bytes) { return as<Ints>(vpaddlq_u16(vpaddlq_u8(bytes))); }

TARN_INLINE void store_interleaved(std::byte* address, Vec<std::int16_t> a, Vec<std::int16_t> b, Vec<std::int16_t> c) {
  const int16x8x3_t three{{a, b, c}};
  vst3q_s16(reinterpret_cast<std::int16_t*>(address), three);
}

inline constexpr Index kWindows = 1;
inline constexpr Index kWindowBytes = 32;

TARN_INLINE Vec<std::uint8_t> pick_from_windows(Vec<std::uint8_t> base, const std::byte* row,
                                                const std::int32_t* starts, Vec<std::uint8_t> indices) {
  const auto* window = reinterpret_cast<const std::uint8_t*>(row + starts[0]);
#if defined(__aarch64__)
  return vqtbx2q_u8(base, vld1q_u8_x2(window), indices);
#else
  const uint8x8x4_t table{{vld1_u8(window), vld1_u8(window + 8), vld1_u8(window + 16), vld1_u8(window + 24)}};
  return vcombine_u8(vtbx4_u8(vget_low_u8(base), table, vget_low_u8(indices)),
                     vtbx4_u8(vget_high_u8(base), table, vget_high_u8(indices)));
#endif
}

#if defined(__aarch64__)

inline constexpr Index kRegisters = 32;
inline constexpr Index kLookupVectors = 3;

TARN_INLINE Floats square_root(Floats a) { return vsqrtq_f32(a); }

// One LD1 loads up to four registers, which in-order cores execute faster than LDP pairs.
#define TARN_HAS_GROUPS

template <Index kVectors>
TARN_INLINE auto load_group(const std::byte* address) {
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(address);
  if constexpr (kVectors == 2) {
    return vld1q_u8_x2(bytes);
  } else if constexpr (kVectors == 3) {
    return vld1q_u8_x3(bytes);
  } else {
    return vld1q_u8_x4(bytes);
  }
}

struct OneVector {
  Pack<uint8x16_t, 1> val;
};

template <Index kVectors>
using ByteTable =
    std::conditional_t<kVectors == 1, OneVector, std::conditional_t<kVectors == 2, uint8x16x2_t, uint8x16x3_t>>;

TARN_INLINE uint8x16_t lookup_bytes(const OneVector& table, uint8x16_t indices) {
  return vqtbl1q_u8(table.val[0], indices);
}
TARN_INLINE uint8x16_t lookup_bytes(const uint8x16x2_t& table, uint8x16_t indices) {
  return vqtbl2q_u8(table, indices);
}
TARN_INLINE uint8x16_t lookup_bytes(const uint8x16x3_t& table, uint8x16_t indices) {
  return vqtbl3q_u8(table, indices);
}

#else

inline constexpr Index kRegisters = 16;
inline constexpr Index kLookupVectors = 2;

// Two Newton steps refine the estimate to full precision. For 0 and infinity they give NaN, and the root is `a` itself.
TARN_INLINE Floats square_root(Floats a) {
  float32x4_t inverse = vrsqrteq_f32(a);
  for (int step = 0; step < 2; ++step) inverse = vmulq_f32(inverse, vrsqrtsq_f32(vmulq_f32(a, inverse), inverse));
  const float32x4_t root = vmulq_f32(a, inverse);
  return vbslq_f32(vceqq_f32(root, root), root, a);
}

template <Index kVectors>
struct ByteTable {
  Pack<Vec<std::uint8_t>, kVectors> val;
};

template <Index kVectors>
TARN_INLINE uint8x16_t lookup_bytes(const ByteTable<kVectors>& bytes, uint8x16_t indices) {
  const auto& table = bytes.val;
  const auto lookup_half = [&](uint8x8_t half) {
    if constexpr (kVectors == 1) {
      return vtbl2_u8(as<uint8x8x2_t>(table), half);
    } else {
      return vtbl4_u8(as<uint8x8x4_t>(table), half);
    }
  };
  return vcombine_u8(lookup_half(vget_low_u8(indices)), lookup_half(vget_high_u8(indices)));
}

#endif

}  // namespace
}  // namespace tarn::simd

#include "core/simd/byte_lookup.h"
