#pragma once

#include "core/kernels/pooling/cpu/policy.h"

namespace tarn::pooling {
namespace {

// See Arithmetic::DoubleSum. Doubles hold every integer sum exactly. Such windows are rare and have few outputs, so one
// instantiation serves every type.
class DoubleSum {
 public:
  using Doubles = Vec<double>;
  using Accumulator = Pack<Doubles, 2>;
  using Divisor = TapCounts;
  using PartialPolicy = DoubleSum;
  static constexpr bool kLoadsPartials = false;
  static constexpr Index kLanes = simd::kLanes<float>;
  static constexpr Index kPartialBytes = sizeof(double);
  static constexpr Index kUnroll = 2;

  explicit DoubleSum(const Invariants& invariants)
      : epilogue_(*invariants.epilogue),
        input_bytes_(static_cast<Index>(element_size(epilogue_.input_type))),
        output_bytes_(static_cast<Index>(element_size(epilogue_.output_type))) {}

  [[nodiscard]] Index input_bytes() const { return input_bytes_; }
  [[nodiscard]] Index output_bytes() const { return output_bytes_; }

  [[nodiscard]] TARN_INLINE Accumulator load(const std::byte* address, All /*count*/) const {
    return load(address, kLanes);
  }
  [[nodiscard]] TARN_INLINE Accumulator load(const std::byte* address, Index count) const {
    if (epilogue_.input_type == DataType::S32) return to_doubles(simd::load<Ints>(address, count));
    Accumulator acc = to_doubles(load_floats(address, count));
    if (epilogue_.is_l2) {
      for (Doubles& value : acc.items) value = (value - zero_point()) * (value - zero_point());
    }
    return acc;
  }

  TARN_INLINE static Accumulator load_partials(const std::byte* address, All /*count*/) {
    return simd::load_unaligned<Accumulator>(address);
  }
  static Accumulator load_partials(const std::byte* address, Index count) {
    Accumulator acc{};
    __builtin_memcpy(&acc, address, static_cast<std::size_t>(count * kPartialBytes));
    return acc;
  }
  TARN_INLINE static void store_partials(std::byte* address, Accumulator acc, All /*count*/) {
    simd::store_unaligned(address, acc);
  }
  static void store_partials(std::byte* address, Accumulator acc, Index count) {
    __builtin_memcpy(address, &acc, static_cast<std::size_t>(count * kPartialBytes));
  }

  TARN_INLINE static Accumulator combine(Accumulator a, Accumulator b) { return {a[0] + b[0], a[1] + b[1]}; }
  TARN_INLINE static Accumulator identity() { return {}; }
  static Divisor divisor(TapCounts tap_counts) { return tap_counts; }

  void finish(std::byte* address, Accumulator acc, TapCounts tap_counts, All /*count*/) const {
    finish(address, acc, tap_counts, kLanes);
  }
  [[gnu::noinline]] void finish(std::byte* address, Accumulator acc, TapCounts tap_counts, Index count) const {
    for (Index lane = 0; lane < count; ++lane) {
      const double sum = acc[lane / (kLanes / 2)][lane % (kLanes / 2)];
      const double mean = (epilogue_.is_l2 ? sum : sum - (zero_point() * tap_counts.read)) / tap_counts.divisor;
      store(address + (lane * output_bytes_), epilogue_.is_l2 ? __builtin_sqrt(mean) : mean);
    }
  }

 private:
  [[nodiscard]] double zero_point() const { return epilogue_.input_zero_point; }

  template <typename V>
  TARN_INLINE static Accumulator to_doubles(V values) {
    return {__builtin_convertvector((simd::slice<0, kLanes / 2>(values)), Doubles),
            __builtin_convertvector((simd::slice<kLanes / 2, kLanes / 2>(values)), Doubles)};
  }

  [[nodiscard]] [[gnu::noinline]] Floats load_floats(const std::byte* address, Index count) const {
    return dispatch_element_type(epilogue_.input_type,
                                 [&]<typename Element>() { return simd::load_as<float, Element>(address, count); });
  }

  void store(std::byte* address, double value) const {
    dispatch_element_type(epilogue_.output_type, [&]<typename Element>() {
      if constexpr (std::is_integral_v<Element>)
        value = __builtin_floor((value * epilogue_.rescale) + 0.5) + epilogue_.output_zero_point;
      if (value < epilogue_.clamp_min) value = epilogue_.clamp_min;
      if (value > epilogue_.clamp_max) value = epilogue_.clamp_max;
      simd::store_as<Element>(address, splat(static_cast<float>(value)), Index{1});
    });
  }

  Epilogue epilogue_;
  Index input_bytes_;
  Index output_bytes_;
};

}  // namespace
}  // namespace tarn::pooling
