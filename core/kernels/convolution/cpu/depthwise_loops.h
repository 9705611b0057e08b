#pragma once

// Windows within one channel: depthwise convolution, and max pooling that is fused with a convolution.

#include "core/gemm/register_tile.h"
#include "core/kernels/convolution/cpu/microkernels.h"

namespace tarn::convolution {
namespace {

template <typename A>
struct SumReduction {
  using Vector = A::Vector;
  static constexpr Index kWeightBytes = kBytes;

  TARN_INLINE static Vector get_identity() { return Vector{}; }
  TARN_INLINE static Vector load_initial(const std::byte* bias, Index vector) {
    return load_vector<A>(bias + (vector * kBytes));
  }
  TARN_INLINE static Vector load_weight(const std::byte* weights, Index tap) {
    return load_vector<A>(weights + (tap * kBytes));
  }
  TARN_INLINE static Vector accumulate(Vector input, Vector weight, Vector sum) {
    return A::multiply_add(input, weight, sum);
  }
};

template <typename A>
struct MaxReduction {
  using Vector = A::Vector;
  static constexpr Index kWeightBytes = 0;

  TARN_INLINE static Vector get_identity() { return A::splat(-__builtin_inff()); }
  TARN_INLINE static Vector load_initial(const std::byte* /*bias*/, Index /*vector*/) { return get_identity(); }
  TARN_INLINE static Vector load_weight(const std::byte* /*weights*/, Index /*tap*/) { return Vector{}; }
  TARN_INLINE static Vector accumulate(Vector input, Vector /*weight*/, Vector max) { return A::maximum(input, max); }
};

// The weights of a square window stay in registers while it moves along the row. Each input column is loaded once, and
// is accumulated into every window that contains it.
template <typename A, typename Reduction, Index kSize, Index kStride, Index kVectors>
class SlidingWindow {
 public:
  using Vectors = Pack<typename A::Vector, kVectors>;
  // The number of overlapping windows that are being accumulated.
  static constexpr Index kActiveCount = ceil_div(kSize, kStride);

  TARN_INLINE SlidingWindow(const DepthwiseArguments& row, Index first_vector, const Vectors& padding)
      : bias_(row.bias + (first_vector * Reduction::kWeightBytes)) {
    unroll<kVectors>([&](Index v) TARN_INLINED { initial_[v] = Reduction::load_initial(bias_, v); });
    const std::byte* weights = row.weights + (first_vector * kTapCount * Reduction::kWeightBytes);
    unroll<kVectors * kTapCount>([&](Index tap) TARN_INLINED { weights_[tap] = Reduction::load_weight(weights, tap); });
    unroll<kSize>([&](Index y) TARN_INLINED {
      const bool is_valid = row.rows[y] != nullptr;
      inputs_[y] = is_valid ? row.rows[y] + (first_vector * kBytes) : reinterpret_cast<const std::byte*>(&padding);
      strides_[y] = is_valid ? row.pixel_stride : 0;
    });
    unroll<kActiveCount * kVectors>([&](Index i)
                                        TARN_INLINED { sums_[i / kVectors][i % kVectors] = initial_[i % kVectors]; });
  }

  // Accumulates the last kStride columns of the oldest window, and passes its result to `store`. `is_valid(column)`
  // returns false for padding.
  template <typename IsValid, typename Store>
  TARN_INLINE void advance(const IsValid& is_valid, const Store& store) {
    unroll<kStride>([&](auto column) TARN_INLINED {
      constexpr Index kColumn = decltype(column)::value;
      if (!is_valid(kColumn)) return;
      unroll<kSize>([&](Index y) TARN_INLINED {
        Vectors input;
        unroll<kVectors>([&](Index v) TARN_INLINED { input[v] = load_vector<A>(inputs_[y] + (v * kBytes)); });
        inputs_[y] = simd::opaque(inputs_[y] + strides_[y]);
        unroll<kActiveCount>([&](auto i) TARN_INLINED {
          if constexpr (constexpr Index kTap = kSize + kColumn - ((decltype(i)::value + 1) * kStride); kTap >= 0) {
            unroll<kVectors>([&](Index v) TARN_INLINED {
              const auto weight = weights_[(v * kTapCount) + (y * kSize) + kTap];
              sums_[i][v] = Reduction::accumulate(input[v], weight, sums_[i][v]);
            });
          }
        });
      });
    });
    Vectors result;
    unroll<kVectors>([&](Index v) TARN_INLINED {
      result[v] = sums_[0][v];
      unroll<kActiveCount - 1>([&](Index i) TARN_INLINED { sums_[i][v] = sums_[i + 1][v]; });
    });
    store(result);
    reset_sums(result);
    unroll<kVectors>([&](Index v) TARN_INLINED { sums_[kActiveCount - 1][v] = result[v]; });
  }

 private:
  static constexpr Index kTapCount = kSize * kSize;

  // Loads the bias into the registers of a finished window. g++ would load it elsewhere, and add register moves.
  TARN_INLINE void reset_sums(Vectors& sums) const {
#if defined(__aarch64__)
    if constexpr (Reduction::kWeightBytes > 0 && kVectors == 2) {
      asm("ldp %q0, %q1, [%2]" : "+w"(sums.items[0]), "+w"(sums.items[1]) : "r"(bias_));
      return;
    } else if constexpr (Reduction::kWeightBytes > 0) {
      asm("ldr %q0, [%1]" : "+w"(sums.items[0]) : "r"(bias_));
      return;
    }
#endif
    unroll<kVectors>([&](Index v) TARN_INLINED { sums[v] = initial_[v]; });
  }

  const std::byte* bias_;
  Vectors initial_;
  Pack<typename A::Vector, kVectors * kTapCount> weights_;
  Pack<Vectors, kActiveCount> sums_;
  Pack<const std::byte*, kSize> inputs_;
  Pack<Index, kSize> strides_;
};

// Returns the outputs per iteration of the inner loop. On AArch64, single vectors handle little of a 3x3 layer.
constexpr Index get_unroll_factor(Index size, Index active_count, Index vector_count) {
  if (kIsAarch64) return vector_count > 1 || size == 5 ? active_count : 1;
  return size == 3 ? 2 * active_count : 1;
}

// Computes the channels [channel, end_channel), kVectors vectors at a time. With more than one, the vectors must be
// full and there must be no residual.
template <typename A, typename Reduction, Index kSize, Index kStride, Index kVectors>
TARN_NO_SCHEDULING void slide_channels(const DepthwiseArguments& row, Index channel, Index end_channel) {
  using Window = SlidingWindow<A, Reduction, kSize, kStride, kVectors>;
  using Vectors = Window::Vectors;
  const OutputTile& tile = row.tile;
  const Index output_stride = tile.stride;
  const Index input_width = row.input_width;
  const Index output_width = row.output_width;
  const auto min = A::splat(tile.has_clamp ? tile.min : -__builtin_inff());
  const auto max = A::splat(tile.has_clamp ? tile.max : __builtin_inff());
  const auto clamp_to_bounds = [&](auto sum) TARN_INLINED { return A::clamp(sum, min, max); };
  Vectors padding;
  unroll<kVectors>([&](Index v) TARN_INLINED { padding[v] = Reduction::get_identity(); });
  // The input columns from `x * kStride + tail_offset` on complete output x.
  const Index tail_offset = kSize - kStride - row.padding;
  const Index interior_begin = simd::max(Index{0}, ceil_div(-tail_offset, kStride));
  const Index interior_end = simd::min(output_width, floor_div(input_width - tail_offset, kStride));

  for (; channel < end_channel; channel += kVectors * kLaneCount<A>) {
    Window window(row, channel / kLaneCount<A>, padding);
    const bool can_store_directly =
        kVectors > 1 || (tile.residual == nullptr && channel + kLaneCount<A> <= tile.column_count);
    const Index offset = channel * kElementBytes<A>;
    std::byte* output = tile.output + offset;
    const auto store = [&](Vectors& results, const auto& clamp) TARN_INLINED {
      unroll<kVectors>([&](Index v) TARN_INLINED { results[v] = clamp(results[v]); });
      unroll<kVectors>([&](Index v) TARN_INLINED { store_vector<A>(output + (v * kBytes), results[v]); });
      output = simd::opaque(output + output_stride);
    };
    Index x = 1 - Window::kActiveCount;
    // Unrolling by a multiple of the active windows removes the moves between their registers.
    const auto slide_interior = [&](const auto& clamp) TARN_INLINED {
      constexpr Index kUnrollFactor = get_unroll_factor(kSize, Window::kActiveCount, kVectors);
      for (const Index last = interior_end - kUnrollFactor; x <= last; x += kUnrollFactor) {
        // Where the registers allow it, the stores are deferred so that the core can issue the loads early.
        Pack<Vectors, kUnrollFactor> deferred;
        unroll<kUnrollFactor>([&](Index i) TARN_INLINED {
          window.advance([](Index /*column*/) TARN_INLINED { return true; },
                         [&](Vectors& results) TARN_INLINED {
                           if (kIsAarch64) store(results, clamp);
                           deferred[i] = results;
                         });
        });
        if (!kIsAarch64) unroll<kUnrollFactor>([&](Index i) TARN_INLINED { store(deferred[i], clamp); });
      }
    };
    for (; x < output_width; ++x) {
      if (can_store_directly && x == interior_begin) {
        if constexpr (kVectors > 1 && Reduction::kWeightBytes > 0) {
          dispatch_clamp<A>(tile, slide_interior);
        } else {
          slide_interior(clamp_to_bounds);
        }
        if (x == output_width) break;
      }
      const auto is_valid = [&](Index column) TARN_INLINED {
        return static_cast<std::size_t>((x * kStride) + tail_offset + column) < static_cast<std::size_t>(input_width);
      };
      window.advance(is_valid, [&](Vectors& results) TARN_INLINED {
        if (x < 0) return;
        if (can_store_directly) [[likely]] {
          store(results, clamp_to_bounds);
        } else if constexpr (simd::kHasMasks) {
          store_sum<A>(results[0], tile, (x * output_stride) + offset, (x * tile.residual_stride) + offset,
                       simd::min(kLaneCount<A>, tile.column_count - channel));
        } else {
          const auto copy = results[0];
          store_partial_tile<A>(&copy, 1, tile, x, 1, channel);
        }
      });
    }
  }
}

template <typename A, typename Reduction, Index kSize, Index kStride>
void slide_window(const DepthwiseArguments& row) {
  const Index channel_count = row.tile.column_count;
  Index paired_count = 0;
  if constexpr (kIsAarch64 && kSize == 3) {
    if (row.tile.residual == nullptr) paired_count = channel_count & (-2 * kLaneCount<A>);
    slide_channels<A, Reduction, kSize, kStride, 2>(row, 0, paired_count);
  }
  if (paired_count < channel_count) slide_channels<A, Reduction, kSize, kStride, 1>(row, paired_count, channel_count);
}

// Accumulates one tap of kPixels windows, of which the first reads input column `first_x`. `sums` is {rotation, pixel}.
template <typename A, typename Reduction, Index kPixels, Index kGroupSize>
TARN_INLINE void accumulate_tap(const DepthwiseArguments& row, const std::byte* input, std::int64_t first_x,
                                const std::byte* weights, Pack<typename A::Vector, kPixels * kGroupSize>& sums) {
  Pack<typename A::Vector, kPixels> inputs;
  if (first_x >= 0 && first_x + (std::int64_t{kPixels - 1} * row.stride) < row.input_width) [[likely]] {
    const std::byte* first = input + (first_x * row.pixel_stride);
    const Index window_stride = row.stride * row.pixel_stride;
    unroll<kPixels>([&](Index p) TARN_INLINED { inputs[p] = load_vector<A>(first + (p * window_stride)); });
  } else {
    unroll<kPixels>([&](Index p) TARN_INLINED {
      const std::int64_t x = first_x + (std::int64_t{p} * row.stride);
      const bool is_valid = x >= 0 && x < row.input_width;
      inputs[p] = is_valid ? load_vector<A>(input + (x * row.pixel_stride)) : Reduction::get_identity();
    });
  }
  unroll<kGroupSize>([&](Index rotation) TARN_INLINED {
    auto weight = Reduction::load_weight(weights, rotation);
#if defined(__x86_64__)
    // g++ would reload the weight for each pixel.
    asm("" : "+v"(weight));
#endif
    unroll<kPixels>([&](Index p) TARN_INLINED {
      sums[(rotation * kPixels) + p] = Reduction::accumulate(inputs[p], weight, sums[(rotation * kPixels) + p]);
    });
  });
}

// Handles any size, stride and dilation, a few pixels at a time. A vector may hold several groups of kGroupSize
// channels. Each input is then accumulated into kGroupSize sums in its own lane, and the sums are rotated to the lanes
// of their outputs at the end.
template <typename A, typename Reduction, Index kGroupSize = 1>
void reduce_any_window(const DepthwiseArguments& row) {
  constexpr Index kPixels = kGroupSize == 1 ? 7 : (simd::kRegisters - 1) / (kGroupSize + 1);
  constexpr Index kTapBytes = kGroupSize * Reduction::kWeightBytes;
  for (Index channel = 0; channel < row.tile.column_count; channel += kLaneCount<A>) {
    const Index vector = channel / kLaneCount<A>;
    for (Index x = 0; x < row.output_width; x += kPixels) {
      const std::byte* weights = row.weights + (vector * row.window_height * row.window_width * kTapBytes);
      Pack<typename A::Vector, kPixels * kGroupSize> sums;
      unroll<kPixels * kGroupSize>([&](Index i) TARN_INLINED {
        sums[i] = i < kPixels ? Reduction::load_initial(row.bias, vector) : Reduction::get_identity();
      });
      for (Index y = 0; y < row.window_height; ++y, weights += row.window_width * kTapBytes) {
        if (row.rows[y] == nullptr) continue;
        const std::byte* input = row.rows[y] + (channel * kElementBytes<A>);
        std::int64_t first_x = (std::int64_t{x} * row.stride) - row.padding;
        for (Index tap = 0; tap < row.window_width; ++tap, first_x += row.dilation) {
          accumulate_tap<A, Reduction, kPixels, kGroupSize>(row, input, first_x, weights + (tap * kTapBytes), sums);
        }
      }
      Pack<typename A::Vector, kPixels> results;
      unroll<kPixels * kGroupSize>([&](auto i) TARN_INLINED {
        constexpr Index kRotation = decltype(i)::value / kPixels;
        if constexpr (kRotation == 0) {
          results[i] = sums[i];
        } else {
          const auto rotate = [](Index lane) {
            return (lane / kGroupSize * kGroupSize) + ((lane + kRotation) % kGroupSize);
          };
          results[i % kPixels] = A::add(results[i % kPixels], simd::shuffle(sums[i], sums[i], rotate));
        }
      });
      store_tile<A, kPixels, 1>(results, row.tile, x, simd::min(row.output_width - x, kPixels), channel);
    }
  }
}

template <typename A>
DepthwiseLoop select_narrow_groups([[maybe_unused]] Index group_size) {
  if constexpr (kLaneCount<A> > 4) {
    if (group_size == 4) return reduce_any_window<A, SumReduction<A>, 4>;
  }
  if constexpr (kLaneCount<A> > 8) {
    if (group_size == 8) return reduce_any_window<A, SumReduction<A>, 8>;
  }
  return nullptr;
}

template <typename A>
DepthwiseLoop select_depthwise(Index size, Index stride) {
  using Sum = SumReduction<A>;
  if (size == 3 && stride <= 2) return stride == 1 ? slide_window<A, Sum, 3, 1> : slide_window<A, Sum, 3, 2>;
  if (size == 5 && stride <= 2) return stride == 1 ? slide_window<A, Sum, 5, 1> : slide_window<A, Sum, 5, 2>;
  return size == 7 && stride == 1 ? slide_window<A, Sum, 7, 1> : reduce_any_window<A, Sum>;
}

template <typename A>
DepthwiseLoop select_max_pooling(Index size, Index stride) {
  return size == 3 && stride == 2 ? slide_window<A, MaxReduction<A>, 3, 2> : reduce_any_window<A, MaxReduction<A>>;
}

}  // namespace
}  // namespace tarn::convolution
