#pragma once

// Support for targets without mask registers. A mask is a vector, and a partial vector is loaded or stored with a few
// overlapping scalar moves.

#include "core/simd/vector.h"

namespace tarn::simd {
namespace {

inline constexpr bool kHasMasks = false;

template <typename Mask>
TARN_INLINE Mask mask_or(Mask a, Mask b) {
  return a | b;
}

template <typename Mask>
TARN_INLINE Mask mask_and_not(Mask a, Mask b) {
  return a & ~b;
}

template <typename Word>
TARN_INLINE std::uint64_t load_overlapping(const std::byte* address, Index bytes) {
  const Index tail_offset = bytes - Index{sizeof(Word)};
  return load_unaligned<Word>(address) |
         (std::uint64_t{load_unaligned<Word>(address + tail_offset)} << (8 * tail_offset));
}

template <typename Word>
TARN_INLINE void store_overlapping(std::byte* address, std::uint64_t value, Index bytes) {
  const Index tail_offset = bytes - Index{sizeof(Word)};
  store_unaligned(address, static_cast<Word>(value));
  store_unaligned(address + tail_offset, static_cast<Word>(value >> (8 * tail_offset)));
}

// Loads 1 to 8 bytes, which must be a multiple of kElement.
template <std::size_t kElement>
TARN_INLINE std::uint64_t load_word(const std::byte* address, Index bytes) {
  if (kElement >= 4 || bytes >= 4) return load_overlapping<std::uint32_t>(address, bytes);
  if (kElement >= 2 || bytes >= 2) return load_overlapping<std::uint16_t>(address, bytes);
  return load_unaligned<std::uint8_t>(address);
}

template <std::size_t kElement>
TARN_INLINE void store_word(std::byte* address, std::uint64_t value, Index bytes) {
  if (kElement >= 4 || bytes >= 4) return store_overlapping<std::uint32_t>(address, value, bytes);
  if (kElement >= 2 || bytes >= 2) return store_overlapping<std::uint16_t>(address, value, bytes);
  store_unaligned(address, static_cast<std::uint8_t>(value));
}

template <typename V>
TARN_INLINE V load_partial_inline(const std::byte* address, Index bytes) {
  using Lane = LaneOf<V>;
  constexpr Index kHalf = sizeof(V) / 2;
  if constexpr (sizeof(V) <= 8) {
    using Word = std::conditional_t<sizeof(V) == 8, std::uint64_t, std::uint32_t>;
    return as<V>(static_cast<Word>(load_word<sizeof(Lane)>(address, bytes)));
  } else {
    using HalfVector = Vector<Lane, kHalf / sizeof(Lane)>;
    const bool exceeds_half = bytes > kHalf;
    const HalfVector last =
        load_partial_inline<HalfVector>(address + (exceeds_half ? kHalf : 0), bytes - (exceeds_half ? kHalf : 0));
    return exceeds_half ? join(load_unaligned<HalfVector>(address), last) : join(last, HalfVector{});
  }
}

template <typename V>
TARN_INLINE void store_partial_inline(std::byte* address, V value, Index bytes) {
  constexpr Index kHalf = sizeof(V) / 2;
  if constexpr (sizeof(V) <= 8) {
    using Word = std::conditional_t<sizeof(V) == 8, std::uint64_t, std::uint32_t>;
    store_word<sizeof(LaneOf<V>)>(address, as<Word>(value), bytes);
  } else {
    constexpr Index kHalfLanes = kHalf / sizeof(LaneOf<V>);
    auto half = slice<0, kHalfLanes>(value);
    if (bytes > kHalf) {
      store_unaligned(address, half);
      half = slice<kHalfLanes, kHalfLanes>(value);
      address += kHalf;
      bytes -= kHalf;
    }
    store_partial_inline(address, half, bytes);
  }
}

// These are not inlined, because a copy in every loop's remainder would multiply the size of the kernels.
template <typename V>
[[gnu::noinline]] V load_part(const std::byte* address, Index bytes) {
  return load_partial_inline<V>(address, bytes);
}

template <typename V>
[[gnu::noinline]] void store_part(std::byte* address, V value, Index bytes) {
  store_partial_inline(address, value, bytes);
}

template <typename V>
TARN_INLINE V load_first(const std::byte* address, Index bytes) {
  if (bytes == Index{sizeof(V)}) [[likely]]
    return load_unaligned<V>(address);
  return load_part<V>(address, bytes);
}

template <typename V>
TARN_INLINE void store_first(std::byte* address, V value, Index bytes) {
  if (bytes == Index{sizeof(V)}) [[likely]]
    return store_unaligned(address, value);
  store_part(address, value, bytes);
}

}  // namespace
}  // namespace tarn::simd
