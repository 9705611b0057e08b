#pragma once

// The fallback for CPUs that support no other target. The compiler lowers these 16-byte vectors to native code.

#include <fp16.h>

#include "core/simd/unmasked.h"

namespace tarn::simd {
namespace {

inline constexpr Isa kIsa = Isa::Portable;
inline constexpr Index kBytes = 16;
inline constexpr Index kRegisters = 16;
inline constexpr Index kLookupVectors = 2;

template <typename T>
using Vec = Vector<T, kBytes / sizeof(T)>;
using Floats = Vec<float>;
using Ints = Vec<std::int32_t>;

template <typename Result, typename Generator>
TARN_INLINE Result generate_lanes(const Generator& generator) {
  Result result{};
  for (std::size_t lane = 0; lane < sizeof(Result) / sizeof(LaneOf<Result>); ++lane) {
    result[lane] = static_cast<LaneOf<Result>>(generator(lane));
  }
  return result;
}

TARN_INLINE Floats add(Floats a, Floats b) { return a + b; }
TARN_INLINE Floats multiply(Floats a, Floats b) { return a * b; }
TARN_INLINE Floats multiply_add(Floats a, Floats b, Floats c) { return (a * b) + c; }
TARN_INLINE Floats to_float(Ints a) { return __builtin_convertvector(a, Floats); }
TARN_INLINE Ints truncate(Floats a) { return __builtin_convertvector(a, Ints); }
[[gnu::noinline]] inline Floats square_root(Floats a) {
  return generate_lanes<Floats>([a](std::size_t lane) { return __builtin_sqrtf(a[lane]); });
}

TARN_INLINE Ints greater_or_nan(Floats a, Floats b) { return (b <= __builtin_inff()) & ~(a <= b); }
TARN_INLINE Ints less(Ints a, Ints b) { return a < b; }
template <typename V>
TARN_INLINE V select(Ints mask, V if_true, V if_false) {
  return as<V>((mask & as<Ints>(if_true)) | (~mask & as<Ints>(if_false)));
}
TARN_INLINE Floats max_with_nan(Floats value, Floats accumulator) {
  return select(greater_or_nan(value, accumulator), value, accumulator);
}
TARN_INLINE Floats clamp_with_nan(Floats a, Floats low, Floats high) {
  return select(a < low, low, select(a > high, high, a));
}

template <typename Lane, typename V>
TARN_INLINE Vec<Lane> widen(V elements) {
  return __builtin_convertvector(elements, Vec<Lane>);
}

template <typename Element, typename V>
TARN_INLINE auto narrow(V value) {
  return __builtin_convertvector(value, Vector<Element, kBytes / sizeof(LaneOf<V>)>);
}

[[gnu::noinline]] inline Floats halves_to_floats(Vector<std::uint16_t, 4> bits) {
  return generate_lanes<Floats>([bits](std::size_t lane) { return fp16_ieee_to_fp32_value(bits[lane]); });
}
[[gnu::noinline]] inline Vector<std::uint16_t, 4> floats_to_halves(Floats a) {
  return generate_lanes<Vector<std::uint16_t, 4>>([a](std::size_t lane) { return fp16_ieee_from_fp32_value(a[lane]); });
}

TARN_INLINE Vec<std::int16_t> multiply_q15(Vec<std::int16_t> a, Vec<std::int16_t> b) {
  return generate_lanes<Vec<std::int16_t>>(
      [a, b](std::size_t lane) { return ((a[lane] * b[lane]) + (1 << 14)) >> 15; });
}

TARN_INLINE Vec<std::uint32_t> multiply_high(Vec<std::uint32_t> a, std::uint32_t b) {
  return generate_lanes<Vec<std::uint32_t>>([a, b](std::size_t lane) { return (std::uint64_t{a[lane]} * b) >> 32; });
}

TARN_INLINE Ints sum_groups(Vec<std::uint8_t> bytes) {
  const Ints pairs = (as<Ints>(bytes) & 0xFF00FF) + ((as<Ints>(bytes) >> 8) & 0xFF00FF);
  return (pairs & 0xFFFF) + (pairs >> 16);
}

// With a window for each pair of lanes, this is a scalar gather.
inline constexpr Index kWindows = 8;
inline constexpr Index kWindowBytes = 16;

TARN_INLINE Vec<std::uint8_t> pick_from_windows(Vec<std::uint8_t> base, const std::byte* row,
                                                const std::int32_t* starts, Vec<std::uint8_t> indices) {
  return base | as<Vec<std::uint8_t>>([&]<std::size_t... kPair>(std::index_sequence<kPair...>) {
           const auto pick = [&](std::size_t lane) {
             return indices[lane] < kWindowBytes ? static_cast<unsigned>(row[starts[lane / 2] + indices[lane]]) : 0U;
           };
           return Vec<std::uint16_t>{static_cast<std::uint16_t>(pick(2 * kPair) | (pick((2 * kPair) + 1) << 8))...};
         }(std::make_index_sequence<kWindows>()));
}

template <Index kVectors>
struct ByteTable {
  Pack<Vec<std::uint8_t>, kVectors> val;
};

template <Index kVectors>
[[gnu::noinline]] Vec<std::uint8_t> lookup_bytes(const ByteTable<kVectors>& table, Vec<std::uint8_t> indices) {
  return generate_lanes<Vec<std::uint8_t>>([&](std::size_t lane) {
    return indices[lane] < kVectors * kBytes ? table.val[indices[lane] / kBytes][indices[lane] % kBytes] : 0;
  });
}

}  // namespace
}  // namespace tarn::simd

#include "core/simd/byte_lookup.h"
