#include "core/kernels/pooling/cpu/instantiate.h"

namespace tarn::pooling {
namespace {

// The int16_t lanes hold F16 bit patterns.
class NativeHalfMax : public VectorPolicy<Half, std::int16_t>, public NoDivisor {
 public:
  using PartialPolicy = NativeHalfMax;
  static constexpr bool kLoadsPartials = true;
  static constexpr bool kIsIdempotent = true;

  TARN_INLINE explicit NativeHalfMax(const Invariants& invariants)
      : has_clamp_(invariants.epilogue->has_clamp),
        min_(static_cast<float16_t>(invariants.epilogue->clamp_min)),
        max_(static_cast<float16_t>(invariants.epilogue->clamp_max)) {}

  TARN_INLINE static Accumulator load(const std::byte* address, auto count) {
    return simd::load<Accumulator>(address, count);
  }
  TARN_INLINE static Accumulator combine(Accumulator a, Accumulator b) {
    return as<Accumulator>(vmaxq_f16(as<float16x8_t>(a), as<float16x8_t>(b)));
  }
  TARN_INLINE static Accumulator identity() { return as<Accumulator>(splat(std::uint16_t{0xFC00})); }

  TARN_INLINE void finish(std::byte* address, Accumulator acc, Divisor /*divisor*/, auto count) const {
    if (has_clamp_) [[unlikely]] {
      acc = as<Accumulator>(vminq_f16(vmaxq_f16(as<float16x8_t>(acc), vdupq_n_f16(min_)), vdupq_n_f16(max_)));
    }
    simd::store(address, acc, count);
  }

 private:
  bool has_clamp_;
  float16_t min_;
  float16_t max_;
};

}  // namespace

template <>
const Microkernels& get_half_max_microkernels<CpuFeature::Fp16>() {
  return kTunedMicrokernels<NativeHalfMax>;
}

}  // namespace tarn::pooling
