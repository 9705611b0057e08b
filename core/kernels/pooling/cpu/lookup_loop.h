#pragma once

// The microkernel for few channels. It reduces a segment vertically, then shuffles each output's taps out of it.

#include "core/kernels/pooling/cpu/policy.h"

namespace tarn::pooling {
namespace {

using Shuffle = Vec<std::uint8_t>;

// A pattern consists of the divisor, followed by the shuffle indices of each column.
template <typename Policy>
constexpr Index kShufflesOffset = round_up<Index>(sizeof(typename Policy::Divisor), sizeof(Shuffle));

template <typename Policy>
Index encode_pattern(const Invariants& invariants, const LookupPattern& taps, std::byte* pattern) {
  constexpr Index kLaneBytes = simd::kBytes / Policy::kLanes;
  if (pattern != nullptr) {
    const Policy policy(invariants);
    typename Policy::Divisor divisor{};
    for (Index lane = 0; lane < Policy::kLanes; ++lane)
      Policy::copy_lane(divisor, policy.divisor(taps.tap_counts[lane]), lane);
    simd::store_unaligned(pattern, divisor);
    for (Index byte = 0; byte < taps.columns * simd::kBytes; ++byte) {
      const Index tap = byte / kLaneBytes;
      // Every window has a first tap, which a maximum may read again in place of a missing one.
      const int index =
          taps.segment_indices[taps.segment_indices[tap] < 0 && Policy::kIsIdempotent ? tap % Policy::kLanes : tap];
      pattern[kShufflesOffset<Policy> + byte] =
          static_cast<std::byte>(simd::get_shuffle_index<kLaneBytes>(index, static_cast<int>(byte % kLaneBytes)));
    }
  }
  return kShufflesOffset<Policy> + (taps.columns * simd::kBytes);
}

// Returns a function that maps shuffle indices to lanes of the segment.
template <typename Policy, Index kVectors>
TARN_INLINE auto make_gather(const Pack<typename Policy::Accumulator, kVectors>& segment) {
  if constexpr (std::is_class_v<typename Policy::Accumulator>) {
    Pack<Floats, kVectors> values;
    Pack<Ints, kVectors> offsets;
    TARN_UNROLL
    for (Index i = 0; i < kVectors; ++i) {
      values[i] = segment[i].value;
      offsets[i] = segment[i].offset;
    }
    return [value = simd::LookupTable(values), offset = simd::LookupTable(offsets)](Shuffle shuffles) TARN_INLINED {
      return typename Policy::Accumulator{value.template pick<false>(shuffles), offset.template pick<false>(shuffles)};
    };
  } else {
    return [table = simd::LookupTable(segment)](Shuffle shuffles)
               TARN_INLINED { return table.template pick<!Policy::kIsIdempotent>(shuffles); };
  }
}

// Computes one vector of outputs. A template count of 0 means that the run-time count applies.
template <typename Policy, Index kRows, Index kColumns, typename Load>
TARN_INLINE auto look_up_vector(const std::byte* src, const TapLoop& depth_taps, const TapLoop& rows,
                                const Shuffle* shuffles, Index columns, const Load& load) {
  auto segment = load(src);
  Index first_row = 1;
  for (Index z = 0; z < (kRows == 0 ? depth_taps.count : 1); ++z, first_row = 0, src += depth_taps.stride_bytes) {
    for_each_index<kRows>(first_row, rows.count, [&](Index row) TARN_INLINED {
      const auto loaded = load(src + (row * rows.stride_bytes));
      TARN_UNROLL
      for (std::size_t i = 0; i < sizeof loaded / sizeof loaded[0]; ++i)
        segment[i] = Policy::combine(segment[i], loaded[i]);
    });
  }
  const auto gather = make_gather<Policy>(segment);
  auto acc = gather(shuffles[0]);
  for_each_index<kColumns>(1, columns,
                           [&](Index column) TARN_INLINED { acc = merge<Policy>(acc, gather(shuffles[column])); });
  return acc;
}

// Without kFullLoads, only the elements that contain taps are loaded.
template <typename Policy, Index kVectors, Index kTaps, bool kFullLoads>
void look_up(const Invariants& invariants, const Lookup& arguments) {
  const Lookup args = arguments;
  const Policy policy(invariants);
  constexpr Index kLanes = Policy::kLanes;
  for (Index iteration = 0; iteration < args.iterations.count; iteration += args.block_size) {
    const Index block_size = simd::min(args.block_size, args.iterations.count - iteration);
    const std::byte* const block_src = args.src + (iteration * args.iterations.src_stride_bytes);
    std::byte* const block_dst = args.dst + (iteration * args.iterations.dst_stride_bytes);
    for (const ShuffleGroup* next = args.groups; next != args.groups + args.group_count; ++next) {
      const ShuffleGroup& group = *next;
      const std::byte* const pattern = args.patterns + group.pattern_offset;
      const auto load = [&](const std::byte* row) TARN_INLINED {
        if constexpr (kFullLoads) return load_vectors<kVectors>(policy, row);
        Pack<typename Policy::Accumulator, kVectors> loaded;
        TARN_UNROLL
        for (Index i = 0; i < kVectors; ++i) {
          // No shuffle reads a vector without taps, so any valid element may be loaded for it.
          const Index first = simd::min<Index>(i * kLanes, group.extent - 1);
          loaded[i] = policy.load(row + (first * policy.input_bytes()), simd::min(kLanes, group.extent - first));
        }
        return loaded;
      };
      const auto divisor = simd::load_unaligned<typename Policy::Divisor>(pattern);
      const auto* shuffles = reinterpret_cast<const Shuffle*>(pattern + kShufflesOffset<Policy>);
      Pack<Shuffle, kTaps + 1> fixed_shuffles;
      TARN_UNROLL
      for (Index i = 0; i < kTaps; ++i) fixed_shuffles[i] = shuffles[i];
      if constexpr (kTaps != 0) shuffles = fixed_shuffles.items;

      const std::byte* src = block_src + group.src_offset;
      std::byte* dst = block_dst + group.dst_offset;
      const TapLoop rows{group.rows, args.row_stride_bytes};
      const Index lanes = group.lanes;
      const Loop x_loop{group.repeat_count, group.src_stride_bytes, lanes * policy.output_bytes()};
      const Loop y_loop{block_size, args.iterations.src_stride_bytes, args.iterations.dst_stride_bytes};
      const Loop inner = x_loop.count > block_size ? x_loop : y_loop;
      const Loop outer = x_loop.count > block_size ? y_loop : x_loop;
      const auto run = [&]<Index kRows>(auto count) TARN_INLINED {
        for (Index i = outer.count; i > 0; --i, src += outer.src_stride_bytes, dst += outer.dst_stride_bytes) {
          const std::byte* inner_src = src;
          std::byte* inner_dst = dst;
          const auto compute_next = [&]() TARN_INLINED {
            const auto acc =
                look_up_vector<Policy, kRows, kTaps>(inner_src, args.depth_taps, rows, shuffles, args.columns, load);
            inner_src += inner.src_stride_bytes;
            return acc;
          };
          const auto finish = [&](auto acc) TARN_INLINED {
            policy.finish(inner_dst, acc, divisor, count);
            inner_dst += inner.dst_stride_bytes;
          };
          Index remaining = inner.count;
          // An in-order core needs a second, independent vector to hide the latency of the first.
          for (; simd::kIsa == Isa::Neon && kRows != 0 && remaining >= 2; remaining -= 2) {
            const auto first = compute_next();
            const auto second = compute_next();
            finish(first);
            finish(second);
          }
          for (; remaining != 0; --remaining) finish(compute_next());
        }
      };
      const bool has_fixed_rows = kTaps != 0 && rows.count == kTaps && args.depth_taps.count == 1;
      if constexpr (simd::kHasMasks) {
        has_fixed_rows ? run.template operator()<kTaps>(lanes) : run.template operator()<0>(lanes);
      } else if (!kFullLoads || !group.has_full_store) {
        run.template operator()<0>(lanes);
      } else {
        has_fixed_rows ? run.template operator()<kTaps>(All{}) : run.template operator()<0>(All{});
      }
    }
  }
}

}  // namespace
}  // namespace tarn::pooling
