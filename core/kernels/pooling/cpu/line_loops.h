#pragma once

// The microkernels whose vectors run along the channels, or along a contiguous row.

#include "core/kernels/pooling/cpu/vector_block.h"

namespace tarn::pooling {
namespace {

template <typename Policy, bool kFromInput, bool kToOutput, Index kVectors = Policy::kUnroll>
void reduce(const Invariants& invariants, const BoxReduction& arguments) {
  // No store can alias a local copy, so it stays in registers.
  const BoxReduction args = arguments;
  const Policy policy(invariants);
  const auto divisor = policy.divisor(args.tap_counts);
  // The passes of the separable kernel have taps along one axis only.
  constexpr bool kIsBox = kFromInput && kToOutput;
  const auto reduce_block = [&](const auto& block, const std::byte* src, std::byte* dst) TARN_INLINED {
    auto accs = block.load(src);
    // The first tap of the first row is already loaded.
    Index skipped = 1;
    for (Index z = 0; z < (kIsBox ? args.depth.count : 1); ++z) {
      const std::byte* row = src + (z * args.depth.stride_bytes);
      for (Index rows = kIsBox ? args.rows.count : 1; rows > 0; --rows, row += args.rows.stride_bytes, skipped = 0) {
        const std::byte* tap = row + (skipped * args.columns.stride_bytes);
        for (Index taps = args.columns.count - skipped; taps != 0; --taps, tap += args.columns.stride_bytes) {
          accs = kFromInput ? block.combine(accs, block.load(tap)) : block.merge(accs, block.load(tap));
        }
      }
    }
    block.store(dst, accs);
  };
  for_each_line(args.lines, [&](const std::byte* src, std::byte* dst) TARN_INLINED {
    for_each_block<kFromInput, kToOutput, kVectors, false>(policy, divisor, src, dst, args.lines.lanes, reduce_block);
  });
}

// Like reduce() from the input to the output, but unrolled for kTaps taps.
template <typename Policy, Index kTaps>
void reduce_fixed(const Invariants& invariants, const BoxReduction& args) {
  const Policy policy(invariants);
  const auto divisor = policy.divisor(args.tap_counts);
  Pack<Index, kTaps> offsets;
  Pack<Index, 3> index{};
  TARN_UNROLL
  for (Index tap = 0; tap < kTaps; ++tap) {
    offsets[tap] = (index[0] * args.depth.stride_bytes) + (index[1] * args.rows.stride_bytes) +
                   (index[2] * args.columns.stride_bytes);
    if (++index[2] != args.columns.count) continue;
    index = index[1] + 1 == args.rows.count ? Pack<Index, 3>{index[0] + 1, 0, 0}
                                            : Pack<Index, 3>{index[0], index[1] + 1, 0};
  }
  const auto reduce_block = [&](const auto& block, const std::byte* src, std::byte* dst) TARN_INLINED {
    auto accs = block.load(src);
    for_each_index<kTaps>(1, kTaps, [&](Index tap) TARN_INLINED {
      accs = block.combine(accs, block.load(simd::opaque(src + offsets[tap])));
    });
    block.store(dst, accs);
  };
  const Lines lines = args.lines;
  for_each_line(lines, [&](const std::byte* src, std::byte* dst) TARN_INLINED {
    for_each_block<true, true, Policy::kUnroll, true>(policy, divisor, src, dst, lines.lanes, reduce_block);
  });
}

// Computes a row of outputs. Each column is reduced once, and columns that windows share stay in registers.
template <typename Policy, Index kRows, Index kStride, bool kIs3d>
void slide(const Invariants& invariants, const BoxReduction& arguments) {
  const BoxReduction args = arguments;
  const Policy policy(invariants);
  const auto divisor = policy.divisor(args.tap_counts);
  constexpr Index kSharedColumns = kSlideColumns - kStride;
  const auto slide_block = [&]<typename B>(const B& block, const std::byte* src, std::byte* dst) TARN_INLINED {
    const auto reduce_next_column = [&]() TARN_INLINED {
      auto accs = block.load(src);
      const auto add_rows = [&](const std::byte* top, Index first) TARN_INLINED {
        for_each_index<kRows>(first, kRows, [&](Index row) TARN_INLINED {
          accs = B::combine(accs, block.load(simd::opaque(top + (row * args.rows.stride_bytes))));
        });
      };
      add_rows(src, 1);
      for (Index z = 1; kIs3d && z < args.depth.count; ++z) add_rows(src + (z * args.depth.stride_bytes), 0);
      src += args.columns.stride_bytes;
      return accs;
    };
    const auto store = [&](const auto& accs) TARN_INLINED {
      block.store(dst, accs);
      dst += args.lines.inner.dst_stride_bytes;
    };
    Index outputs = args.lines.inner.count;
    if constexpr (kStride == 1) {
      // Each pair of outputs shares one merge, and no accumulator has to move between registers.
      auto first = reduce_next_column();
      auto second = reduce_next_column();
      do {
        const auto third = reduce_next_column();
        const auto middle = B::merge(second, third);
        store(B::merge(first, middle));
        if (outputs == 1) break;
        first = third;
        second = reduce_next_column();
        store(B::merge(middle, second));
      } while ((outputs -= 2) != 0);
    } else {
      Pack<typename B::Accumulators, kSlideColumns> columns;
      columns[0] = reduce_next_column();
      for (; outputs > 0; --outputs) {
        TARN_UNROLL
        for (Index i = 1; i < kSlideColumns; ++i) columns[i] = reduce_next_column();
        store(B::merge(B::merge(columns[0], columns[1]), columns[2]));
        columns[0] = columns[2];
      }
    }
  };
  constexpr Index kVectors =
      Policy::kUnroll * (kSharedColumns + 3) <= simd::kRegisters ? Policy::kUnroll : Policy::kUnroll / 2;
  for (Index i = 0; i < args.lines.outer.count; ++i) {
    for_each_block<true, true, kVectors, true>(
        policy, divisor, args.lines.src + (i * args.lines.outer.src_stride_bytes),
        args.lines.dst + (i * args.lines.outer.dst_stride_bytes), args.lines.lanes, slide_block);
  }
}

// The van Herk algorithm. Each window that contains a pivot element is a suffix up to the pivot and a prefix after it,
// so it costs three operations. Nothing is subtracted, so a NaN affects only its own windows.
template <typename Policy, bool kFromInput, bool kToOutput>
void scan(const Invariants& invariants, const Scan& arguments) {
  const Scan args = arguments;
  const Policy policy(invariants);
  const auto divisor = policy.divisor(args.tap_counts);
  const Index block_size = ceil_div(args.size, args.stride);
  const auto scan_block = [&]<typename B>(const B& block, const std::byte* src, std::byte* dst) TARN_INLINED {
    static_assert(sizeof(typename B::Accumulators) <= kScanVectors * simd::kBytes);
    const auto get_suffix_address = [&](Index i) TARN_INLINED {
      return args.scratch + (i * Index{sizeof(typename B::Accumulators)});
    };
    for (Index first = 0; first < args.outputs.count; first += block_size) {
      const Index count = simd::min(block_size, args.outputs.count - first);
      const Index start = (first * args.stride) - args.pad;
      const Index pivot = simd::min(start + args.size, args.inputs);
      auto accs = B::identity();
      for (Index i = count - 1, index = pivot; i >= 0; --i) {
        for (const Index begin = simd::max<Index>(start + (i * args.stride), 0); index > begin; --index) {
          accs = B::merge(accs, block.load(src + ((index - 1) * args.outputs.src_stride_bytes)));
        }
        B::store_carry(get_suffix_address(i), accs);
      }
      accs = B::identity();
      for (Index i = 0, index = pivot; i < count; ++i) {
        for (const Index end = simd::min(start + (i * args.stride) + args.size, args.inputs); index < end; ++index) {
          accs = B::merge(accs, block.load(src + (index * args.outputs.src_stride_bytes)));
        }
        block.store(dst + ((first + i) * args.outputs.dst_stride_bytes),
                    B::merge(accs, B::load_carry(get_suffix_address(i))));
      }
    }
  };
  for_each_line(args.lines, [&](const std::byte* src, std::byte* dst) TARN_INLINED {
    for_each_block<kFromInput, kToOutput, Policy::kUnroll, false>(policy, divisor, src, dst, args.lines.lanes,
                                                                  scan_block);
  });
}

}  // namespace
}  // namespace tarn::pooling
