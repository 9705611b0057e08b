#pragma once

// The microkernel that reads each input row once, in memory order.

#include "core/kernels/pooling/cpu/vector_block.h"

namespace tarn::pooling {
namespace {

// Unless kTaps is 0, the template arguments replace the run-time ones. The tighter loop keeps more loads in flight.
template <typename Policy, Index kTaps, Index kCarryCount, bool kStoresOutput>
void stream(const Invariants& invariants, const Stream& args) {
  const Policy policy(invariants);
  const auto divisor = policy.divisor(args.tap_counts);
  constexpr bool kIsFixed = kTaps != 0;
  const Lines lines = args.lines;
  const TapLoop taps{kIsFixed ? kTaps : args.taps.count, args.taps.stride_bytes};
  const Index carry_count = kIsFixed ? kCarryCount : args.carry_count;
  const bool stores_output = kIsFixed ? kStoresOutput : args.stores_output;
  const bool carries_own_row = kIsFixed ? kStoresOutput : args.carries_own_row;
  Pack<const std::byte*, kCarryCount + 1> fixed_carries;
  TARN_UNROLL
  for (Index i = 0; i < kCarryCount; ++i) fixed_carries[i] = args.carries[i];
  const std::byte* const* const carries = kIsFixed ? fixed_carries.items : args.carries;
  std::byte* const carry_out = args.carry_out;

  // Every row has the same blocks in the same order, so their carries are stored sequentially.
  const Index first_carry = args.carry_offset;
  Index carry = 0;
  const auto stream_block = [&]<typename B>(const B& block, const std::byte* src, std::byte* dst) TARN_INLINED {
    auto accs = taps.count == 0 ? B::identity() : block.load(src);
    for_each_index<kTaps>(1, taps.count, [&](Index tap) TARN_INLINED {
      accs = B::combine(accs, block.load(src + (tap * taps.stride_bytes)));
    });
    const auto row_accs = accs;
    // Merging from the top row down makes the result independent of which rows were merged earlier.
    if (carry_count != 0) {
      accs = B::load_carry(carries[0] + carry);
      for_each_index<kCarryCount>(
          1, carry_count, [&](Index i) TARN_INLINED { accs = B::merge(accs, B::load_carry(carries[i] + carry)); });
      accs = B::merge(accs, row_accs);
    }
    if (carries_own_row) {
      B::store_carry(carry_out + carry, row_accs);
    } else if (!stores_output) {
      B::store_carry(carry_out + carry, accs);
    }
    if (stores_output) block.store(dst, accs);
    carry += sizeof accs;
  };
  for (Index row = 0; row < lines.outer.count; ++row) {
    carry = first_carry;
    for (Index i = 0; i < lines.inner.count; ++i) {
      for_each_block<true, true, Policy::kUnroll, kIsFixed, false>(
          policy, divisor, lines.src + (row * lines.outer.src_stride_bytes) + (i * lines.inner.src_stride_bytes),
          lines.dst + (i * lines.inner.dst_stride_bytes), lines.lanes, stream_block);
    }
  }
}

}  // namespace
}  // namespace tarn::pooling
