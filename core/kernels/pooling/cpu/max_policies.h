#pragma once

#include "core/kernels/pooling/cpu/policy.h"

namespace tarn::pooling {
namespace {

template <typename Element>
class Max : public VectorPolicy<Element, Element>, public NoDivisor {
 public:
  using Accumulator = Vec<Element>;
  using PartialPolicy = Max;
  static constexpr bool kLoadsPartials = true;
  static constexpr bool kIsIdempotent = true;
  static constexpr bool kIsFloat = std::is_same_v<Element, float>;

  TARN_INLINE explicit Max(const Invariants& invariants) : clamp_(*invariants.epilogue) {}

  TARN_INLINE static Accumulator load(const std::byte* address, auto count) {
    return simd::load<Accumulator>(address, count);
  }
  TARN_INLINE static Accumulator combine(Accumulator earlier, Accumulator later) {
    if constexpr (kIsFloat) {
      return simd::max_with_nan(later, earlier);
    } else {
      return simd::max(earlier, later);
    }
  }
  TARN_INLINE static Accumulator identity() {
    if constexpr (kIsFloat) {
      return splat(-__builtin_inff());
    } else {
      return splat(static_cast<Element>(kMinQuantized<Element>));
    }
  }
  TARN_INLINE void finish(std::byte* address, Accumulator acc, Divisor /*divisor*/, auto count) const {
    simd::store(address, clamp_(acc), count);
  }

 private:
  std::conditional_t<kIsFloat, FloatClamp, IntegerClamp<Element>> clamp_;
};

// Compares F16 values as 16-bit integer keys, which doubles the lanes of a vector and needs no NaN test.
class HalfMax : public Max<std::int16_t> {
 public:
  using PartialPolicy = HalfMax;
  static constexpr bool kLoadsPartials = false;

  TARN_INLINE explicit HalfMax(const Invariants& invariants)
      : Max(kUnclamped), has_clamp_(invariants.epilogue->has_clamp) {
    if (!has_clamp_) return;
    min_ = to_key(Half(invariants.epilogue->clamp_min));
    max_ = to_key(Half(invariants.epilogue->clamp_max));
  }

  TARN_INLINE static Accumulator load(const std::byte* address, auto count) {
    return to_keys(simd::load<Accumulator>(address, count));
  }
  TARN_INLINE void finish(std::byte* address, Accumulator keys, Divisor /*divisor*/, auto count) const {
    if (has_clamp_) [[unlikely]] {
      constexpr std::int16_t kInfinity = 0x7C00 - kNegativeNanCount;
      keys = keys > kInfinity ? keys : simd::min(simd::max(keys, splat(min_)), splat(max_));
    }
    simd::store(address, flip_negatives(as<Accumulator>(as<Bits>(keys) + kNegativeNanCount)), count);
  }

 private:
  using Bits = Vec<std::uint16_t>;
  static constexpr std::uint16_t kNegativeNanCount = 1023;
  static constexpr Epilogue kEmptyEpilogue{};
  static constexpr Invariants kUnclamped{&kEmptyEpilogue, nullptr, nullptr, nullptr, 0};

  TARN_INLINE static Accumulator flip_negatives(Accumulator bits) { return bits ^ ((bits >> 15) & 0x7FFF); }
  // Flipping orders the numbers, with negative NaNs lowest. The subtraction wraps those around to the top.
  TARN_INLINE static Accumulator to_keys(Accumulator bits) {
    return as<Accumulator>(as<Bits>(flip_negatives(bits)) - kNegativeNanCount);
  }
  static std::int16_t to_key(Half value) { return to_keys(splat(as<std::int16_t>(value)))[0]; }

  bool has_clamp_;
  std::int16_t min_ = 0;
  std::int16_t max_ = 0;
};

// Compares every type as floats, which represent all of them exactly. An element's offset is derived from its address,
// so the microkernels need no index logic. The tensors must be contiguous.
template <typename Element>
class MaxWithIndices : public ElementPolicy<Element>, public NoDivisor {
 public:
  struct Accumulator {
    Floats value;
    Ints offset;
  };
  using PartialPolicy = MaxWithIndices<float>;
  static constexpr Index kLanes = simd::kLanes<float>;
  static constexpr Index kUnroll = 2;
  static constexpr Index kPartialBytes = sizeof(float);
  static constexpr bool kIsIdempotent = true;

  TARN_INLINE explicit MaxWithIndices(const Invariants& invariants)
      : invariants_(invariants),
        clamp_(*invariants.epilogue),
        channel_reciprocal_(invariants.epilogue->channel_reciprocal),
        plane_reciprocal_(invariants.epilogue->plane_reciprocal),
        plane_size_(invariants.epilogue->plane_size) {}

  TARN_INLINE Accumulator load(const std::byte* address, auto count) const {
    const auto offset =
        static_cast<std::uint32_t>(static_cast<std::size_t>(address - invariants_.input) / sizeof(Element));
    return {simd::load_as<float, Element>(address, count), as<Ints>(simd::lane_indices<std::uint32_t>() + offset)};
  }
  TARN_INLINE Accumulator load_partials(const std::byte* address, auto count) const {
    return {simd::load<Floats>(address, count), simd::load<Ints>(address + invariants_.index_offset_bytes, count)};
  }
  TARN_INLINE void store_partials(std::byte* address, Accumulator acc, auto count) const {
    simd::store(address, acc.value, count);
    simd::store(address + invariants_.index_offset_bytes, acc.offset, count);
  }

  TARN_INLINE static Accumulator combine(Accumulator earlier, Accumulator later) {
    return choose(simd::greater_or_nan(later.value, earlier.value), later, earlier);
  }
  TARN_INLINE static Accumulator merge(Accumulator a, Accumulator b) {
    return choose(
        simd::mask_or(simd::greater_or_nan(b.value, a.value),
                      simd::mask_and_not(simd::less(b.offset, a.offset), simd::greater_or_nan(a.value, b.value))),
        b, a);
  }
  // This is an identity for merge() only.
  TARN_INLINE static Accumulator identity() { return {splat(-__builtin_inff()), splat(INT32_MAX)}; }

  TARN_INLINE void finish(std::byte* address, Accumulator acc, Divisor /*divisor*/, auto count) const {
    simd::store_as<Element>(address, clamp_(acc.value), count);
    Offsets pixel = divide(as<Offsets>(acc.offset), channel_reciprocal_);
    if (plane_size_ != 0) pixel -= divide(pixel, plane_reciprocal_) * plane_size_;
    simd::store(invariants_.indices + ((address - invariants_.output) * Index{4 / sizeof(Element)}), pixel, count);
  }

 private:
  using Offsets = Vec<std::uint32_t>;

  TARN_INLINE static Accumulator choose(auto mask, Accumulator chosen, Accumulator other) {
    // Using max instead of select keeps the value independent of the mask's latency.
    return {simd::max_with_nan(chosen.value, other.value), simd::select(mask, chosen.offset, other.offset)};
  }
  TARN_INLINE static Offsets divide(Offsets value, Reciprocal reciprocal) {
    return (reciprocal.multiplier == 0 ? value : simd::multiply_high(value, reciprocal.multiplier)) >>
           (Offsets{} + reciprocal.shift);
  }

  Invariants invariants_;
  FloatClamp clamp_;
  Reciprocal channel_reciprocal_;
  Reciprocal plane_reciprocal_;
  std::uint32_t plane_size_;
};

}  // namespace
}  // namespace tarn::pooling
