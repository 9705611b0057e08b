#pragma once

#include "core/kernels/pooling/cpu/policy.h"

namespace tarn::pooling {
namespace {

template <typename Element, typename Lane>
struct SumPolicy : VectorPolicy<Element, Lane> {
  using Accumulator = Vec<Lane>;
  static constexpr bool kIsIdempotent = false;

  TARN_INLINE static Accumulator combine(Accumulator earlier, Accumulator later) {
    if constexpr (std::is_same_v<Lane, float>) {
      return simd::add(earlier, later);
    } else {
      return earlier + later;
    }
  }
  TARN_INLINE static Accumulator identity() { return Accumulator{}; }
};

// Converts a multiple of the output scale to a quantized value, rounding ties upward and saturating.
template <typename Element>
class Rounder {
 public:
  // The extra 0.0001 lifts a tie over the error of a float product, and is too small to affect other values.
  TARN_INLINE explicit Rounder(const Epilogue& epilogue)
      : bias_(static_cast<float>(epilogue.output_zero_point - kMinQuantized<Element>) + 0.5001F) {}

  // Relative to the minimum quantized value, all values are positive, so truncation rounds down.
  TARN_INLINE Ints operator()(Floats value, Floats scale) const {
    constexpr float kMaxStep = (1 << (8 * sizeof(Element))) - 1;
    const Floats steps =
        simd::clamp_with_nan(simd::multiply_add(value, scale, splat(bias_)), Floats{}, splat(kMaxStep));
    return simd::truncate(steps) + kMinQuantized<Element>;
  }

 private:
  float bias_;
};

// Implements float Average and, with kSquares, L2 of every type.
template <typename Element, bool kSquares>
class FloatSum : public SumPolicy<Element, float> {
 public:
  using Divisor = Floats;
  using PartialPolicy = FloatSum<float, false>;
  static constexpr bool kLoadsPartials = std::is_same_v<FloatSum, PartialPolicy>;

  TARN_INLINE explicit FloatSum(const Invariants& invariants)
      : clamp_(*invariants.epilogue),
        rounder_(*invariants.epilogue),
        zero_point_(invariants.epilogue->input_zero_point),
        rescale_(static_cast<float>(invariants.epilogue->rescale)) {}

  TARN_INLINE Floats load(const std::byte* address, auto count) const {
    Floats value;
    if constexpr (kIsQuantized) {
      value = simd::to_float(simd::load_as<std::int32_t, Element>(address, count) - zero_point_);
    } else {
      value = simd::load_as<float, Element>(address, count);
    }
    return kSquares ? simd::multiply(value, value) : value;
  }

  TARN_INLINE static Divisor divisor(TapCounts tap_counts) { return splat(1 / static_cast<float>(tap_counts.divisor)); }
  static void copy_lane(Divisor& dst, const Divisor& src, Index lane) { dst[lane] = src[lane]; }

  TARN_INLINE void finish(std::byte* address, Floats sum, Divisor divisor, auto count) const {
    Floats result = simd::multiply(sum, divisor);
    if constexpr (kSquares) result = simd::square_root(result);
    if constexpr (kIsQuantized) {
      simd::store_as<Element>(address, clamp_(rounder_(result, splat(rescale_))), count);
    } else {
      simd::store_as<Element>(address, clamp_(result), count);
    }
  }

 private:
  static constexpr bool kIsQuantized = std::is_integral_v<Element>;

  std::conditional_t<kIsQuantized, IntegerClamp<std::int32_t>, FloatClamp> clamp_;
  Rounder<Element> rounder_;
  std::int32_t zero_point_;
  float rescale_;
};

// Implements quantized Average in 32-bit lanes.
template <typename Element>
class IntegerSum : public SumPolicy<Element, std::int32_t> {
 public:
  struct Divisor {
    // The zero point multiplied by the number of taps read.
    Ints zero_sum;
    Floats scale;
    Ints value;
  };
  using PartialPolicy = IntegerSum<std::int16_t>;

  TARN_INLINE explicit IntegerSum(const Invariants& invariants)
      : epilogue_(*invariants.epilogue), clamp_(epilogue_), rounder_(epilogue_) {}

  TARN_INLINE static Ints load(const std::byte* address, auto count) {
    return simd::load_as<std::int32_t, Element>(address, count);
  }
  // Returns lanes whose sum equals the sum of the bytes.
  TARN_INLINE static Ints sum_bytes(Vec<std::uint8_t> bytes)
    requires(sizeof(Element) == 1)
  {
    if constexpr (std::is_signed_v<Element>) return simd::sum_groups(bytes ^ 0x80) - (4 * 0x80);
    return simd::sum_groups(bytes);
  }

  [[nodiscard]] TARN_INLINE Divisor divisor(TapCounts tap_counts) const {
    return {splat(epilogue_.input_zero_point * tap_counts.read),
            splat(static_cast<float>(epilogue_.rescale / tap_counts.divisor)), splat(tap_counts.divisor)};
  }
  static void copy_lane(Divisor& dst, const Divisor& src, Index lane) {
    dst.zero_sum[lane] = src.zero_sum[lane];
    dst.scale[lane] = src.scale[lane];
    dst.value[lane] = src.value[lane];
  }

  template <bool kMayCorrect = true, typename Count>
  TARN_INLINE void finish(std::byte* address, Ints acc, const Divisor& divisor, Count count) const {
    const Ints sum = acc - divisor.zero_sum;
    Ints quantized = rounder_(simd::to_float(sum), divisor.scale);
    if (kMayCorrect && epilogue_.needs_correction) {
      // The estimate is off by at most 1, and the remainder gives the direction. A true comparison is -1.
      const Ints remainder = sum - ((quantized - epilogue_.output_zero_point) * divisor.value);
      const Ints half = divisor.value >> 1;
      quantized += (remainder < -half) - (remainder >= divisor.value - half);
      quantized =
          simd::min(simd::max(quantized, splat(kMinQuantized<Element>)), splat(~kMinQuantized<Element> & kElementMask));
    }
    simd::store_as<Element>(address, clamp_(quantized), count);
  }

 private:
  static constexpr std::int32_t kElementMask = (1 << (8 * sizeof(Element))) - 1;

  Epilogue epilogue_;
  IntegerClamp<std::int32_t> clamp_;
  Rounder<Element> rounder_;
};

// Sums up to 256 bytes in 16-bit lanes, and passes the result to IntegerSum in two halves. Its divisors are small
// enough to need no correction.
template <typename Element>
class ByteSum : public SumPolicy<Element, std::conditional_t<std::is_signed_v<Element>, std::int16_t, std::uint16_t>> {
 public:
  using Wide = IntegerSum<Element>;
  using Accumulator = typename ByteSum::SumPolicy::Accumulator;
  using Divisor = Pack<typename Wide::Divisor, 2>;
  static constexpr Index kPartialBytes = Wide::kPartialBytes;

  TARN_INLINE explicit ByteSum(const Invariants& invariants) : wide_(invariants) {}

  TARN_INLINE static Accumulator load(const std::byte* address, auto count) {
    return simd::load_as<simd::LaneOf<Accumulator>, Element>(address, count);
  }

  [[nodiscard]] TARN_INLINE Divisor divisor(TapCounts tap_counts) const {
    return {wide_.divisor(tap_counts), wide_.divisor(tap_counts)};
  }
  static void copy_lane(Divisor& dst, const Divisor& src, Index lane) {
    Wide::copy_lane(dst[lane / kHalf], src[0], lane % kHalf);
  }

  TARN_INLINE static void store_partials(std::byte* address, Accumulator acc, auto count) {
    for_each_half(acc, count, [&](Index half, Ints sums, auto lanes) TARN_INLINED {
      simd::store(address + (half * simd::kBytes), sums, lanes);
    });
  }
  TARN_INLINE void finish(std::byte* address, Accumulator acc, const Divisor& divisor, auto count) const {
    for_each_half(acc, count, [&](Index half, Ints sums, auto lanes) TARN_INLINED {
      wide_.template finish<false>(address + (half * kHalf), sums, divisor[half], lanes);
    });
  }

 private:
  static constexpr Index kHalf = Wide::kLanes;

  template <typename Count, typename Visitor>
  TARN_INLINE static void for_each_half(Accumulator acc, Count count, const Visitor& visit) {
    const Ints low = simd::widen<std::int32_t>(simd::slice<0, kHalf>(acc));
    const Ints high = simd::widen<std::int32_t>(simd::slice<kHalf, kHalf>(acc));
    if constexpr (std::is_same_v<Count, All>) {
      visit(0, low, count);
      visit(1, high, count);
    } else {
      visit(0, low, simd::min(count, kHalf));
      if (count > kHalf) visit(1, high, count - kHalf);
    }
  }

  Wide wide_;
};

// See Arithmetic::Int16Sum.
template <typename Element>
class Int16Sum : public SumPolicy<Element, std::int16_t> {
 public:
  using Accumulator = Vec<std::int16_t>;
  struct Divisor {
    // The bias adds the padding and makes the sum positive, because multiply_q15() rounds only positive ties up.
    Accumulator bias;
    Accumulator reciprocal;
  };

  TARN_INLINE explicit Int16Sum(const Invariants& invariants)
      : clamp_(*invariants.epilogue), zero_point_(invariants.epilogue->input_zero_point) {}

  TARN_INLINE static Accumulator load(const std::byte* address, auto count) {
    return simd::load_as<std::int16_t, Element>(address, count);
  }

  [[nodiscard]] TARN_INLINE Divisor divisor(TapCounts tap_counts) const {
    const int bias = (zero_point_ * (tap_counts.divisor - tap_counts.read)) - (kMin * tap_counts.divisor);
    const int reciprocal = simd::min(ceil_div(1 << 15, tap_counts.divisor), INT16_MAX);
    return {splat(static_cast<std::int16_t>(bias)), splat(static_cast<std::int16_t>(reciprocal))};
  }
  static void copy_lane(Divisor& dst, const Divisor& src, Index lane) {
    dst.bias[lane] = src.bias[lane];
    dst.reciprocal[lane] = src.reciprocal[lane];
  }

  TARN_INLINE void finish(std::byte* address, Accumulator sum, const Divisor& divisor, auto count) const {
    simd::store_as<Element>(address, clamp_(simd::multiply_q15(sum + divisor.bias, divisor.reciprocal) + kMin), count);
  }

 private:
  static constexpr std::int16_t kMin = kMinQuantized<Element>;

  IntegerClamp<std::int16_t> clamp_;
  std::int32_t zero_point_;
};

}  // namespace
}  // namespace tarn::pooling
