#pragma once

// The types and helpers that every target's header uses.

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "core/arithmetic.h"
#include "core/isa.h"
#include "tarn/half.h"

#define TARN_INLINE [[gnu::always_inline]] inline
// The equivalent for a lambda. Without it, g++ stops inlining in large files and spills the registers.
#define TARN_INLINED __attribute__((always_inline))
// An array of vectors stays in registers only if the loops over it are fully unrolled.
#define TARN_UNROLL _Pragma("GCC unroll 16")

namespace tarn::simd {
namespace {

template <typename T, Index kCount>
struct VectorType {
  using Type [[gnu::vector_size(kCount * sizeof(T))]] = T;
};

template <typename T, Index kCount>
using Vector = typename VectorType<T, kCount>::Type;

template <typename V>
using LaneOf = std::remove_cvref_t<decltype(std::declval<V>()[0])>;

// This replaces std::array, whose member functions have external linkage and would be shared between targets.
template <typename T, Index kCount>
struct Pack {
  T items[kCount];  // NOLINT(*-avoid-c-arrays)

  TARN_INLINE T& operator[](Index index) { return items[index]; }
  TARN_INLINE const T& operator[](Index index) const { return items[index]; }
};

template <typename To, typename From>
TARN_INLINE To as(From value) {
  return __builtin_bit_cast(To, value);
}

// This accesses a T at any alignment. With memcpy, g++ treats a vector as a wide integer and converts it on the stack.
template <typename T>
struct [[gnu::packed, gnu::may_alias]] Unaligned {
  T value;
};

template <typename T>
TARN_INLINE T load_unaligned(const std::byte* address) {
  return reinterpret_cast<const Unaligned<T>*>(address)->value;
}

template <typename T>
TARN_INLINE void store_unaligned(std::byte* address, T value) {
  reinterpret_cast<Unaligned<T>*>(address)->value = value;
}

// An optimization barrier for an address. Without it, compilers keep a register for each sum of a tap offset and a
// vector offset, and spill.
template <typename Byte>
TARN_INLINE Byte* opaque(Byte* address) {
  asm("" : "+r"(address));
  return address;
}

template <Index kFirst, Index kCount, typename V>
TARN_INLINE auto slice(V value) {
  return [value]<std::size_t... kLane>(std::index_sequence<kLane...>) {
    return __builtin_shufflevector(value, value, (kFirst + kLane)...);
  }(std::make_index_sequence<kCount>());
}

template <typename V>
TARN_INLINE auto join(V low, V high) {
  return [low, high]<std::size_t... kLane>(std::index_sequence<kLane...>) {
    return __builtin_shufflevector(low, high, kLane...);
  }(std::make_index_sequence<2 * sizeof(V) / sizeof(LaneOf<V>)>());
}

}  // namespace
}  // namespace tarn::simd
