#pragma once

// A policy implements one arithmetic for one type. The microkernels are templates over it, and use these members:
//
//   Accumulator                   a vector of kLanes partial reductions
//   kUnroll                       the number of accumulators in a loop
//   input_bytes, output_bytes     the element sizes; kPartialBytes is the size of a lane in scratch memory
//   load, finish                  read the input; apply the epilogue and write the output
//   load_partials, store_partials read and write scratch memory
//   combine(earlier, later)       reduces in window order; the optional merge() accepts any order
//   identity()                    the accumulator of no taps
//   kIsIdempotent                 whether a tap may be reduced twice
//   divisor(tap_counts)           the argument of finish(); copy_lane() mixes the lanes of several
//   PartialPolicy                 a policy with the same partials, whose partials-to-partials microkernels are shared
//   kLoadsPartials                whether load() equals load_partials(), so that one microkernel serves both

#include "core/kernels/pooling/cpu/microkernels.h"
#include "core/simd/simd.h"

namespace tarn::pooling {
namespace {

using simd::All;
using simd::as;
using simd::Floats;
using simd::Ints;
using simd::Pack;
using simd::splat;
using simd::Vec;

// Calls `visit.operator()<Element>()` with the C++ type of `type`.
TARN_INLINE decltype(auto) dispatch_element_type(DataType type, const auto& visit) {
  if (type == DataType::F32) return visit.template operator()<float>();
  if (type == DataType::F16) return visit.template operator()<Half>();
  if (type == DataType::QU8) return visit.template operator()<std::uint8_t>();
  if (type == DataType::QS8) return visit.template operator()<std::int8_t>();
  return visit.template operator()<std::int16_t>();
}

template <typename Policy, typename Accumulator>
TARN_INLINE Accumulator merge(Accumulator a, Accumulator b) {
  if constexpr (requires { Policy::merge(a, b); }) {
    return Policy::merge(a, b);
  } else {
    return Policy::combine(a, b);
  }
}

// Loads adjacent vectors of the input, with one instruction if the target has one.
template <Index kVectors, typename Policy>
TARN_INLINE Pack<typename Policy::Accumulator, kVectors> load_vectors(const Policy& policy, const std::byte* address) {
  Pack<typename Policy::Accumulator, kVectors> accs;
  const auto load = [&](Index i, const std::byte* src) TARN_INLINED { accs[i] = policy.load(src, All{}); };
  if constexpr (std::is_class_v<typename Policy::Accumulator>) {
    TARN_UNROLL
    for (Index i = 0; i < kVectors; ++i) {
      load(i, address + (i * Policy::kLanes * policy.input_bytes()));
      // Deriving the offsets from the first vector's avoids converting each address.
      if constexpr (requires { accs[0].offset; })
        accs[i].offset =
            as<Ints>(as<Vec<std::uint32_t>>(accs[0].offset) + static_cast<std::uint32_t>(i * Policy::kLanes));
    }
  } else {
    simd::load_chunks<kVectors, Policy::kLanes * Policy::input_bytes()>(address, load);
  }
  return accs;
}

// Calls `visit` for [begin, end), or for [begin, kEnd) in an unrolled loop if kEnd is nonzero.
template <Index kEnd, typename Visitor>
TARN_INLINE void for_each_index(Index begin, Index end, const Visitor& visit) {
  if constexpr (kEnd == 0) {
    for (Index i = begin; i < end; ++i) visit(i);
  } else {
    TARN_UNROLL
    for (Index i = begin; i < kEnd; ++i) visit(i);
  }
}

template <typename Element>
struct ElementPolicy {
  static constexpr bool kLoadsPartials = false;

  static constexpr Index input_bytes() { return sizeof(Element); }
  static constexpr Index output_bytes() { return sizeof(Element); }
};

// The base of policies whose accumulator is one register.
template <typename Element, typename Lane>
struct VectorPolicy : ElementPolicy<Element> {
  using Accumulator = Vec<Lane>;
  static constexpr Index kLanes = simd::kLanes<Lane>;
  static constexpr Index kUnroll = simd::kIsa == Isa::Portable ? 2 : 4;
  static constexpr Index kPartialBytes = sizeof(Lane);

  TARN_INLINE static Accumulator load_partials(const std::byte* address, auto count) {
    return simd::load<Accumulator>(address, count);
  }
  TARN_INLINE static void store_partials(std::byte* address, Accumulator acc, auto count) {
    simd::store(address, acc, count);
  }
};

// The base of policies that do not divide.
struct NoDivisor {
  struct Divisor {};
  TARN_INLINE static Divisor divisor(TapCounts /*tap_counts*/) { return {}; }
  static void copy_lane(Divisor& /*dst*/, const Divisor& /*src*/, Index /*lane*/) {}
};

class FloatClamp {
 public:
  TARN_INLINE explicit FloatClamp(const Epilogue& epilogue)
      : is_active_(epilogue.has_clamp), min_(epilogue.clamp_min), max_(epilogue.clamp_max) {}
  TARN_INLINE Floats operator()(Floats value) const {
    if (is_active_) [[unlikely]]
      return simd::clamp_with_nan(value, splat(min_), splat(max_));
    return value;
  }

 private:
  bool is_active_;
  float min_;
  float max_;
};

template <typename Lane>
class IntegerClamp {
 public:
  TARN_INLINE explicit IntegerClamp(const Epilogue& epilogue) : is_active_(epilogue.has_clamp) {
    if (!is_active_) return;
    min_ = static_cast<Lane>(epilogue.clamp_min);
    max_ = static_cast<Lane>(epilogue.clamp_max);
  }
  TARN_INLINE Vec<Lane> operator()(Vec<Lane> values) const {
    if (is_active_) [[unlikely]]
      return simd::min(simd::max(values, splat(min_)), splat(max_));
    return values;
  }

 private:
  bool is_active_;
  Lane min_ = 0;
  Lane max_ = 0;
};

template <typename Element>
constexpr std::int32_t kMinQuantized = std::is_same_v<Element, std::int8_t>    ? INT8_MIN
                                       : std::is_same_v<Element, std::int16_t> ? INT16_MIN
                                                                               : 0;

}  // namespace
}  // namespace tarn::pooling
