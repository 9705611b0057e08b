#include "core/kernels/layer_normalization/layer_normalization.h"
#include "core/simd/math.h"

namespace tarn {
namespace {

using simd::Floats;
using simd::splat;

constexpr Index kLanes = simd::kLanes<float>;
// Independent accumulators hide the latency of an addition.
constexpr Index kAccumulators = 4;
// Blocked summation keeps the small terms of a long row.
constexpr Index kBlockElements = 64 * kAccumulators * kLanes;

// Returns the sum of the lanes, in every lane.
template <Index kDistance = kLanes / 2>
TARN_INLINE Floats add_lanes(Floats value) {
  const Floats sum = simd::add(value, simd::shuffle(value, value, [](Index lane) { return lane ^ kDistance; }));
  if constexpr (kDistance == 1) {
    return sum;
  } else {
    return add_lanes<kDistance / 2>(sum);
  }
}

// The sums of some values and of their squares.
struct Moments {
  Floats first{};
  Floats second{};

  TARN_INLINE void add_value(Floats value) {
    first = simd::add(first, value);
    second = simd::multiply_add(value, value, second);
  }
  TARN_INLINE void add(const Moments& other) {
    first = simd::add(first, other.first);
    second = simd::add(second, other.second);
  }
};

// Returns the means of `x - center` and of its square over the row, in every lane.
template <typename Element>
TARN_INLINE Moments compute_moments(const std::byte* input, Index length, Floats center) {
  const auto load_deviation = [&](Index index, auto count) TARN_INLINED {
    return simd::subtract(simd::load_as<float, Element>(input + (index * sizeof(Element)), count), center);
  };
  const Index unrolled_length = length - (length % (kAccumulators * kLanes));
  Moments total;
  Index index = 0;
  while (index < unrolled_length) {
    simd::Pack<Moments, kAccumulators> block{};
    for (const Index end = simd::min(index + kBlockElements, unrolled_length); index < end;) {
      TARN_UNROLL
      for (Index i = 0; i < kAccumulators; ++i, index += kLanes) block[i].add_value(load_deviation(index, simd::All{}));
    }
    TARN_UNROLL
    for (Index i = 1; i < kAccumulators; ++i) block[0].add(block[i]);
    total.add(block[0]);
  }
  for (; index < length; index += kLanes) {
    const Index count = simd::min(length - index, kLanes);
    total.add_value(simd::keep_first(load_deviation(index, count), count, Floats{}));
  }
  const Floats divisor = splat(static_cast<float>(length));
  return {add_lanes(total.first) / divisor, add_lanes(total.second) / divisor};
}

template <typename Element>
void normalize_row(const LayerNormalizationRow& arguments) {
  // A local copy cannot alias the output, so it stays in registers.
  const LayerNormalizationRow row = arguments;
  // This is the corrected two-pass algorithm. The second pass also measures the rounding error of the first one's mean,
  // which matters if the mean is much larger than the standard deviation.
  const Floats mean = compute_moments<Element>(row.input, row.length, Floats{}).first;
  const Moments moments = compute_moments<Element>(row.input, row.length, mean);
  const Floats mean_error = moments.first;
  const Floats variance =
      simd::max_with_nan(Floats{}, simd::subtract(moments.second, simd::multiply(mean_error, mean_error)));
  const Floats inverse_deviation = splat(1.F) / simd::square_root(simd::add(variance, splat(row.epsilon)));

  const auto normalize_vector = [&](Index index, auto count) TARN_INLINED {
    const Index offset = index * Index{sizeof(Element)};
    const auto load = [&](const std::byte* data)
                          TARN_INLINED { return simd::load_as<float, Element>(data + offset, count); };
    const Floats deviation = simd::subtract(simd::subtract(load(row.input), mean), mean_error);
    const Floats bias = row.bias != nullptr ? load(row.bias) : Floats{};
    const Floats result = simd::multiply_add(simd::multiply(deviation, inverse_deviation), load(row.scale), bias);
    simd::store_as<Element>(row.output + offset, result, count);
  };
  Index index = 0;
  for (; index + kLanes <= row.length; index += kLanes) normalize_vector(index, simd::All{});
  if (index < row.length) normalize_vector(index, row.length - index);
}

}  // namespace

template <>
LayerNormalizationLoop select_layer_normalization_loop<simd::kIsa>(DataType type) {
  return type == DataType::F32 ? normalize_row<float> : normalize_row<Half>;
}

}  // namespace tarn
