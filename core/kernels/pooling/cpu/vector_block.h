#pragma once

// The iteration helpers of the microkernels that process Lines.

#include "core/kernels/pooling/cpu/policy.h"

namespace tarn::pooling {
namespace {

// A block of kVectors adjacent vectors of `count` lanes each. It reads the input or partials, and writes the output or
// partials.
template <typename Policy, bool kFromInput, bool kToOutput, Index kVectors, typename Count>
class VectorBlock {
 public:
  using Accumulators = Pack<typename Policy::Accumulator, kVectors>;

  TARN_INLINE VectorBlock(const Policy& policy, const typename Policy::Divisor& divisor, Count count)
      : policy_(policy), divisor_(divisor), count_(count) {}

  [[nodiscard]] TARN_INLINE Index src_bytes() const {
    return Policy::kLanes * (kFromInput ? policy_.input_bytes() : Policy::kPartialBytes);
  }
  [[nodiscard]] TARN_INLINE Index dst_bytes() const {
    return Policy::kLanes * (kToOutput ? policy_.output_bytes() : Policy::kPartialBytes);
  }

  TARN_INLINE Accumulators load(const std::byte* address) const {
    if constexpr (kFromInput && std::is_same_v<Count, All>) return load_vectors<kVectors>(policy_, address);
    Accumulators accs;
    TARN_UNROLL
    for (Index i = 0; i < kVectors; ++i) {
      if constexpr (kFromInput) {
        accs[i] = policy_.load(address + (i * src_bytes()), count_);
      } else {
        accs[i] = policy_.load_partials(address + (i * src_bytes()), count_);
      }
    }
    return accs;
  }

  TARN_INLINE void store(std::byte* address, const Accumulators& accs) const {
    TARN_UNROLL
    for (Index i = 0; i < kVectors; ++i) {
      if constexpr (kToOutput) {
        policy_.finish(address + (i * dst_bytes()), accs[i], divisor_, count_);
      } else {
        policy_.store_partials(address + (i * dst_bytes()), accs[i], count_);
      }
    }
  }

  // Carries are raw accumulators in aligned scratch memory.
  TARN_INLINE static Accumulators load_carry(const std::byte* address) {
    Accumulators accs;
    TARN_UNROLL
    for (Index i = 0; i < kVectors; ++i) accs[i] = reinterpret_cast<const typename Policy::Accumulator*>(address)[i];
    return accs;
  }
  TARN_INLINE static void store_carry(std::byte* address, const Accumulators& accs) {
    TARN_UNROLL
    for (Index i = 0; i < kVectors; ++i) reinterpret_cast<typename Policy::Accumulator*>(address)[i] = accs[i];
  }

  TARN_INLINE static Accumulators combine(Accumulators earlier, const Accumulators& later) {
    TARN_UNROLL
    for (Index i = 0; i < kVectors; ++i) earlier[i] = Policy::combine(earlier[i], later[i]);
    return earlier;
  }

  TARN_INLINE static Accumulators merge(Accumulators a, const Accumulators& b) {
    TARN_UNROLL
    for (Index i = 0; i < kVectors; ++i) a[i] = pooling::merge<Policy>(a[i], b[i]);
    return a;
  }

  TARN_INLINE static Accumulators identity() {
    Accumulators accs;
    TARN_UNROLL
    for (Index i = 0; i < kVectors; ++i) accs[i] = Policy::identity();
    return accs;
  }

 private:
  const Policy& policy_;
  const typename Policy::Divisor& divisor_;
  Count count_;
};

// Covers a line of `lanes` with calls of `visit(block, src, dst)`. kHasFullVector promises that the line has at least
// one vector, unless the target has masks.
template <bool kFromInput, bool kToOutput, Index kVectors, bool kHasFullVector, bool kMayOverlap = true,
          typename Policy, typename Visitor>
TARN_INLINE void for_each_block(const Policy& policy, const typename Policy::Divisor& divisor, const std::byte* src,
                                std::byte* dst, Index lanes, const Visitor& visit) {
  constexpr Index kLanes = Policy::kLanes;
  const VectorBlock<Policy, kFromInput, kToOutput, kVectors, All> full_block(policy, divisor, {});
  const Index src_bytes = full_block.src_bytes() / kLanes;
  const Index dst_bytes = full_block.dst_bytes() / kLanes;
  Index lane = 0;
  // Unless only one vector remains, the last block overlaps the previous one.
  const Index last = lanes - (kVectors * kLanes);
  const Index end = last < 0 ? 0 : kMayOverlap ? lanes - kLanes : last + 1;
  for (; lane < end; lane += kVectors * kLanes) {
    const Index first = kMayOverlap ? simd::min(lane, last) : lane;
    visit(full_block, src + (first * src_bytes), dst + (first * dst_bytes));
  }
  for (; lane < lanes; lane += kLanes) {
    // Without masks, the last vector overlaps the previous one.
    const Index first = simd::kHasMasks ? lane : simd::max<Index>(0, simd::min(lane, lanes - kLanes));
    if constexpr (kHasFullVector && !simd::kHasMasks) {
      visit(VectorBlock<Policy, kFromInput, kToOutput, 1, All>(policy, divisor, {}), src + (first * src_bytes),
            dst + (first * dst_bytes));
    } else {
      visit(VectorBlock<Policy, kFromInput, kToOutput, 1, Index>(policy, divisor, simd::min(kLanes, lanes - first)),
            src + (first * src_bytes), dst + (first * dst_bytes));
    }
  }
}

TARN_INLINE void for_each_line(const Lines& lines, const auto& visit) {
  for (Index i = 0; i < lines.outer.count; ++i) {
    const std::byte* src = lines.src + (i * lines.outer.src_stride_bytes);
    std::byte* dst = lines.dst + (i * lines.outer.dst_stride_bytes);
    for (Index j = 0; j < lines.inner.count; ++j) {
      visit(src + (j * lines.inner.src_stride_bytes), dst + (j * lines.inner.dst_stride_bytes));
    }
  }
}

}  // namespace
}  // namespace tarn::pooling
