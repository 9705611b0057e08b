// Winograd's input and output transforms, and the reductions behind its error checks. In the transforms, the points p
// and -p share their even and odd terms.

#include "core/gemm/f32_arithmetic.h"
#include "core/kernels/convolution/cpu/microkernels.h"
#include "core/kernels/convolution/cpu/winograd_points.h"
#include "core/simd/math.h"

namespace tarn::convolution {
namespace {

using A = F32Arithmetic;
using simd::Floats;

constexpr Index kLanes = kLaneCount<A>;
constexpr Index kFloatBytes = kElementBytes<A>;
constexpr Index kNoPair = -1;

// Returns the coefficient of y^power in the product of (y - p^2) over all pairs except `skipped_pair`.
consteval float get_coefficient(Index point_count, Index skipped_pair, Index power) {
  constexpr Index kMaxDegree = get_pair_count(kMaxPointCount);
  Pack<double, kMaxDegree + 1> terms{{1}};
  for (Index pair = 0; pair < get_pair_count(point_count); ++pair) {
    if (pair == skipped_pair) continue;
    const double square = get_pair_point(point_count, pair) * get_pair_point(point_count, pair);
    for (Index i = kMaxDegree; i >= 0; --i)
      terms.items[i] = (i > 0 ? terms.items[i - 1] : 0) - (square * terms.items[i]);
  }
  return static_cast<float>(terms.items[power]);
}

consteval float get_point_power(Index point_count, Index pair, Index power) {
  double result = 1;
  for (Index i = 0; i < power; ++i) result *= get_pair_point(point_count, pair);
  return static_cast<float>(result);
}

// Evaluates that polynomial, with the inputs kFirst, kFirst + 2, ... in place of the powers of y.
template <Index kPoints, Index kSkippedPair, Index kFirst>
TARN_INLINE Floats evaluate_polynomial(const Pack<Floats, kPoints>& inputs) {
  constexpr Index kDegree = get_pair_count(kPoints) - (kSkippedPair == kNoPair ? 0 : 1);
  Floats sum = inputs[kFirst + (2 * kDegree)];
  unroll<kDegree>([&](auto power) TARN_INLINED {
    constexpr float kCoefficient = get_coefficient(kPoints, kSkippedPair, decltype(power)::value);
    sum = A::multiply_add(inputs[kFirst + (2 * power)], A::splat(kCoefficient), sum);
  });
  return sum;
}

// There must be at least one full vector of channels, because the last vector overlaps the previous one.
template <Index kPoints>
void transform_input(const TransformArguments& shared_arguments) {
  constexpr Index kZeroPoints = has_zero_point(kPoints) ? 1 : 0;
  // The stores cannot alias a local copy.
  const TransformArguments arguments = shared_arguments;
  const std::uint32_t valid_mask = (1U << arguments.end) - (1U << arguments.begin);
  const Index last_offset = (arguments.tile.column_count * kFloatBytes) - kBytes;
  for (Index line = 0; line < arguments.line_count; ++line) {
    const auto transform_vector = [&](Index offset, std::uint32_t mask) TARN_INLINED {
      const std::byte* input = arguments.input + (line * arguments.input_line_stride) + offset;
      Pack<Floats, kPoints> inputs;
      unroll<kPoints>([&](Index index) TARN_INLINED {
        inputs[index] = Floats{};
        if ((mask & (1U << index)) == 0) [[unlikely]]
          return;
        inputs[index] = load_vector<A>(input);
        input = simd::opaque(input + arguments.input_stride);
      });

      std::byte* output = arguments.tile.output + (line * arguments.output_line_stride) + offset;
      const auto store_point = [&](Floats value) TARN_INLINED {
        store_vector<A>(output, value);
        output = simd::opaque(output + arguments.tile.stride);
      };
      if constexpr (kZeroPoints == 1) store_point(evaluate_polynomial<kPoints, kNoPair, 0>(inputs));
      unroll<get_pair_count(kPoints)>([&](auto pair) TARN_INLINED {
        constexpr Index kPair = decltype(pair)::value;
        constexpr float kPoint = get_point_power(kPoints, kPair, 1);
        const Floats low = evaluate_polynomial<kPoints, kPair, kZeroPoints>(inputs);
        const Floats high = evaluate_polynomial<kPoints, kPair, kZeroPoints + 1>(inputs);
        store_point(A::multiply_add(low, A::splat(kPoint), high));
        store_point(A::multiply_add(low, A::splat(-kPoint), high));
      });
      store_point(evaluate_polynomial<kPoints, kNoPair, kZeroPoints>(inputs));
    };
    Index offset = 0;
    // Most lines have no padding, and so need no test per input.
    if (constexpr std::uint32_t kFullMask = (1U << kPoints) - 1; valid_mask == kFullMask) {
      for (; offset <= last_offset; offset += kBytes) transform_vector(offset, kFullMask);
    }
    for (; offset < last_offset + kBytes; offset += kBytes)
      transform_vector(simd::min(offset, last_offset), valid_mask);
  }
}

// Without mask registers, a partial store takes too much code to be inlined for each output.
[[gnu::noinline, maybe_unused]] void store_partial_sum(Floats sum, const OutputTile& tile, Index offset,
                                                       Index residual_offset, Index count) {
  store_sum<A>(sum, tile, offset, residual_offset, count);
}

// The input is padded to whole vectors.
template <Index kPoints>
void transform_output(const TransformArguments& shared_arguments) {
  constexpr Index kPairs = get_pair_count(kPoints);
  // A window of three taps has the largest tile.
  constexpr Index kMaxTileSize = kPoints - 2;
  const TransformArguments arguments = shared_arguments;
  const OutputTile& tile = arguments.tile;
  static constexpr Pack<std::byte, kBytes> kZeros{};
  const std::byte* const biases = arguments.bias == nullptr ? kZeros.items : arguments.bias;
  const Index bias_mask = arguments.bias == nullptr ? 0 : -1;
  for (Index line = 0; line < arguments.line_count; ++line) {
    // Calls `store(sum, output_offset, residual_offset)` for the first `end` outputs.
    const auto transform_vector = [&](Index offset, Index end, Index tile_size, const auto& store) TARN_INLINED {
      const std::byte* input = arguments.input + (line * arguments.input_line_stride) + offset;
      const auto load_point = [&]() TARN_INLINED {
        const Floats value = load_vector<A>(input);
        input = simd::opaque(input + arguments.input_stride);
        return value;
      };
      const Floats bias = load_vector<A>(biases + (offset & bias_mask));
      const Floats first = has_zero_point(kPoints) ? A::add(bias, load_point()) : bias;
      Pack<Floats, kPairs> even;
      Pack<Floats, kPairs> odd;
      unroll<kPairs>([&](Index pair) TARN_INLINED {
        const Floats positive = load_point();
        const Floats negative = load_point();
        even[pair] = A::add(positive, negative);
        odd[pair] = A::subtract(positive, negative);
      });
      const Floats infinity = load_point();

      Index output_offset = (line * arguments.output_line_stride) + offset;
      Index residual_offset = (line * arguments.residual_line_stride) + offset;
      unroll<kMaxTileSize>([&](auto output) TARN_INLINED {
        constexpr Index kOutput = decltype(output)::value;
        if (kOutput >= end) return;
        Floats sum = kOutput == 0 ? first : bias;
        unroll<kPairs>([&](auto pair) TARN_INLINED {
          constexpr float kFactor = get_point_power(kPoints, decltype(pair)::value, kOutput);
          const Floats term = kOutput % 2 == 0 ? even[pair] : odd[pair];
          sum = kFactor == 1 ? A::add(term, sum) : A::multiply_add(term, A::splat(kFactor), sum);
        });
        if (kOutput > 0 && kOutput + 1 == tile_size) sum = A::add(sum, infinity);
        store(sum, output_offset, residual_offset);
        output_offset += tile.stride;
        residual_offset += tile.residual_stride;
      });
    };
    Index column = 0;
    const auto transform_full_vectors = [&](Index end, Index tile_size, const auto& store) TARN_INLINED {
      for (; column + kLanes <= tile.column_count; column += kLanes)
        transform_vector(column * kFloatBytes, end, tile_size, store);
    };
    // A full tile of a three-tap window needs no test per output.
    if (kIsAarch64 && arguments.end == kMaxTileSize && tile.residual == nullptr) {
      dispatch_clamp<A>(tile, [&](const auto& clamp) TARN_INLINED {
        transform_full_vectors(kMaxTileSize, kMaxTileSize,
                               [&](Floats sum, Index offset, Index /*residual_offset*/)
                                   TARN_INLINED { store_vector<A>(tile.output + offset, clamp(sum)); });
      });
    }
    transform_full_vectors(arguments.end, arguments.tile_size,
                           [&](Floats sum, Index offset, Index residual_offset)
                               TARN_INLINED { store_sum<A>(sum, tile, offset, residual_offset, All{}); });
    if (column >= tile.column_count) continue;
    transform_vector(column * kFloatBytes, arguments.end, arguments.tile_size,
                     [&](Floats sum, Index offset, Index residual_offset) TARN_INLINED {
                       if constexpr (simd::kHasMasks) {
                         store_sum<A>(sum, tile, offset, residual_offset, tile.column_count - column);
                       } else {
                         store_partial_sum(sum, shared_arguments.tile, offset, residual_offset,
                                           tile.column_count - column);
                       }
                     });
  }
}

template <bool kIsInput>
TransformLoop select_transform(Index point_count) {
  TransformLoop loop = nullptr;
  unroll<kMaxPointCount + 1 - kMinPointCount>([&](auto i) {
    constexpr Index kPoints = kMinPointCount + decltype(i)::value;
    if (point_count == kPoints) loop = kIsInput ? transform_input<kPoints> : transform_output<kPoints>;
  });
  return loop;
}

// Returns a vector whose lane i is the sum of the lanes of vectors[i]. The reduction overwrites `vectors`.
template <Index kDistance = kLanes / 2>
TARN_INLINE Floats reduce_each_vector(Pack<Floats, kLanes>& vectors) {
  if constexpr (kDistance == 0) {
    return vectors[0];
  } else {
    const auto low = [](Index lane) { return (lane & kDistance) == 0 ? lane : kLanes + lane - kDistance; };
    const auto high = [](Index lane) { return (lane & kDistance) == 0 ? lane + kDistance : kLanes + lane; };
    unroll<kDistance>([&](Index i) TARN_INLINED {
      const Floats other = vectors[i + kDistance];
      vectors[i] = A::add(simd::shuffle(vectors[i], other, low), simd::shuffle(vectors[i], other, high));
    });
    return reduce_each_vector<kDistance / 2>(vectors);
  }
}

void measure_pixels(const NormArguments& arguments) {
  // The two norms of this many pixels fill one vector.
  constexpr Index kBatch = kLanes / 2;
  static_assert(kBatch <= kMaxNormBatch);
  const Floats floor = A::splat(arguments.min_scaled_input);
  const Index channel_count = arguments.channel_count;
  for (Index first = 0; first < arguments.pixel_count; first += kBatch) {
    Pack<const std::byte*, kBatch> pixels;
    unroll<kBatch>([&](Index i)
                       TARN_INLINED { pixels[i] = arguments.pixels[simd::min(first + i, arguments.pixel_count - 1)]; });
    Pack<Floats, kLanes> sums;
    unroll<kLanes>([&](Index i) TARN_INLINED { sums[i] = Floats{}; });
    const auto accumulate = [&](Index offset, auto count) TARN_INLINED {
      const Floats lower = load_vector<A>(arguments.lower_scales + offset);
      const Floats upper = load_vector<A>(arguments.upper_scales + offset);
      unroll<kBatch>([&](Index i) TARN_INLINED {
        const Floats magnitude = simd::absolute(load_vector<A>(pixels[i] + offset, count));
        const Floats scaled = A::multiply_add(magnitude, upper, floor);
        sums[2 * i] = A::multiply_add(magnitude, lower, sums[2 * i]);
        sums[(2 * i) + 1] = A::multiply_add(scaled, scaled, sums[(2 * i) + 1]);
      });
    };
    Index channel = 0;
    for (; channel + kLanes <= channel_count; channel += kLanes) accumulate(channel * kFloatBytes, All{});
    if (channel < channel_count) accumulate(channel * kFloatBytes, channel_count - channel);
    store_vector<A>(reinterpret_cast<std::byte*>(arguments.norms + first), reduce_each_vector(sums));
  }
}

// The bits of non-negative floats have the same order as their values.
float find_max_finite_magnitude(const OutputTile& tile, Index row_count) {
  constexpr std::int32_t kInfinityBits = 0x7F800000;
  simd::Ints maxima{};
  for (Index row = 0; row < row_count; ++row) {
    for (Index column = 0; column < tile.column_count; column += kLanes) {
      const std::byte* address = tile.output + (row * tile.stride) + (column * kFloatBytes);
      const Floats values = load_vector<A>(address, simd::min(kLanes, tile.column_count - column));
      const auto bits = simd::as<simd::Ints>(simd::absolute(values));
      maxima = simd::max(maxima, bits < kInfinityBits ? bits : simd::Ints{});
    }
  }
  std::int32_t maximum = 0;
  for (Index lane = 0; lane < kLanes; ++lane) maximum = simd::max<std::int32_t>(maximum, maxima[lane]);
  return simd::as<float>(maximum);
}

void store_rows(const std::byte* sums, const OutputTile& tile, Index row_count) {
  store_partial_tile<A>(reinterpret_cast<const Floats*>(sums), ceil_div(tile.column_count, kLanes), tile, 0, row_count,
                        0);
}

}  // namespace

template <>
const WinogradMicrokernels& get_winograd_microkernels<simd::kIsa>() {
  static constexpr WinogradMicrokernels kMicrokernels{select_transform<true>, select_transform<false>, measure_pixels,
                                                      find_max_finite_magnitude, store_rows};
  return kMicrokernels;
}

}  // namespace tarn::convolution
