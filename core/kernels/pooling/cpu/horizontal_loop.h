#pragma once

// The microkernel for contiguous planes. It reduces each plane to one vector, then many such vectors to one.

#include "core/kernels/pooling/cpu/policy.h"

namespace tarn::pooling {
namespace {

// Merges adjacent lanes, and returns a's results followed by b's.
template <typename Policy, typename Accumulator>
TARN_INLINE Accumulator merge_pairs(Accumulator a, Accumulator b) {
  using simd::even_lanes;
  using simd::odd_lanes;
  if constexpr (std::is_class_v<Accumulator>) {
    return Policy::merge({even_lanes(a.value, b.value), even_lanes(a.offset, b.offset)},
                         {odd_lanes(a.value, b.value), odd_lanes(a.offset, b.offset)});
  } else {
    return Policy::combine(even_lanes(a, b), odd_lanes(a, b));
  }
}

template <typename Policy>
class PlaneReducer {
 public:
  using Accumulator = typename Policy::Accumulator;
  static constexpr Index kPlanes = 4;

  TARN_INLINE PlaneReducer(const Policy& policy, Index length)
      : policy_(policy),
        length_(length),
        head_count_(((length - 1) % kVectorElements) + 1),
        first_block_end_(simd::min(head_count_ + kBlockElements, length)) {}

  // Returns the partial reductions of four planes, each in a quarter of the lanes.
  TARN_INLINE Accumulator operator()(const std::byte* a, const std::byte* b, const std::byte* c,
                                     const std::byte* d) const {
    const Planes planes{a, b, c, d};
    Accumulators accs;
    TARN_UNROLL
    for (Index i = 0; i < kPlanes; ++i) accs[i] = load_head(planes[i]);
    add(accs, planes, head_count_, first_block_end_);
    for (Index begin = first_block_end_; begin < length_; begin += kBlockElements) [[unlikely]] {
      Accumulators block;
      TARN_UNROLL
      for (Index i = 0; i < kPlanes; ++i) block[i] = Policy::identity();
      add(block, planes, begin, simd::min(begin + kBlockElements, length_));
      TARN_UNROLL
      for (Index i = 0; i < kPlanes; ++i) accs[i] = merge<Policy>(accs[i], block[i]);
    }
    return merge_pairs<Policy>(merge_pairs<Policy>(accs[0], accs[1]), merge_pairs<Policy>(accs[2], accs[3]));
  }

 private:
  using Planes = Pack<const std::byte*, kPlanes>;
  using Accumulators = Pack<Accumulator, kPlanes>;
  using Bytes = Vec<std::uint8_t>;
  static constexpr bool kSumsBytes = requires { Policy::sum_bytes(Bytes{}); };
  static constexpr Index kVectorElements = kSumsBytes ? simd::kBytes : Policy::kLanes;
  // Summing in blocks bounds the rounding error of a float sum.
  static constexpr Index kBlockElements = 254 * kVectorElements;

  template <Index kVectors>
  TARN_INLINE void add_vectors(Accumulators& accs, const Planes& planes, Index index) const {
    TARN_UNROLL
    for (Index i = 0; i < kPlanes; ++i) {
      const std::byte* address = planes[i] + (index * policy_.input_bytes());
      Pack<Accumulator, kVectors> values;
      if constexpr (kSumsBytes) {
        simd::load_chunks<kVectors, kVectorElements>(address, [&](Index j, const std::byte* src) TARN_INLINED {
          values[j] = Policy::sum_bytes(simd::load<Bytes>(src));
        });
      } else {
        values = load_vectors<kVectors>(policy_, address);
      }
      TARN_UNROLL
      for (Index j = 0; j < kVectors; ++j) accs[i] = merge<Policy>(accs[i], values[j]);
    }
  }

  TARN_INLINE void add(Accumulators& accs, const Planes& planes, Index index, Index end) const {
    if constexpr (simd::kIsa == Isa::Neon) {
      for (; index + kVectorElements < end; index += 2 * kVectorElements) add_vectors<2>(accs, planes, index);
    }
    for (; index < end; index += kVectorElements) add_vectors<1>(accs, planes, index);
  }

  // Loads the leading elements, so that a multiple of the vector length remains.
  TARN_INLINE Accumulator load_head(const std::byte* address) const {
    const Index count = simd::kHasMasks ? head_count_ : simd::min(length_, kVectorElements);
    if constexpr (kSumsBytes) {
      const auto bytes = simd::load<Bytes>(address, count);
      return Policy::sum_bytes(simd::kHasMasks ? bytes : simd::keep_first(bytes, head_count_, Bytes{}));
    } else if constexpr (std::is_class_v<Accumulator>) {
      const Accumulator acc = policy_.load(address, count);
      return {simd::keep_first(acc.value, head_count_, Policy::identity().value),
              simd::keep_first(acc.offset, head_count_, Policy::identity().offset)};
    } else {
      return simd::keep_first(policy_.load(address, count), head_count_, Policy::identity());
    }
  }

  const Policy& policy_;
  Index length_;
  Index head_count_;
  Index first_block_end_;
};

template <typename Policy>
void reduce_horizontal(const Invariants& invariants, const HorizontalReduction& arguments) {
  const HorizontalReduction args = arguments;
  const Policy policy(invariants);
  const auto divisor = policy.divisor(args.tap_counts);
  const PlaneReducer<Policy> reduce_planes(policy, args.length);
  constexpr Index kPlanes = PlaneReducer<Policy>::kPlanes;
  constexpr Index kGroups = Policy::kLanes / kPlanes;
  Pack<Index, kPlanes - 1> offsets{args.plane_stride_bytes, 2 * args.plane_stride_bytes, 3 * args.plane_stride_bytes};

  for (Index first = 0; first < args.plane_count; first += Policy::kLanes) {
    const Index count = simd::min(Policy::kLanes, args.plane_count - first);
    Pack<typename Policy::Accumulator, kGroups> accs;
    const std::byte* plane = args.src + (first * args.plane_stride_bytes);
    for (Index group = 0; group < kGroups; ++group, plane += kPlanes * args.plane_stride_bytes) {
      const Index remaining = count - (group * kPlanes);
      if (remaining <= 0) [[unlikely]] {
        accs[group] = Policy::identity();
        continue;
      }
      // The first plane substitutes for missing ones.
      if (remaining < kPlanes) [[unlikely]]
        offsets = {remaining > 1 ? args.plane_stride_bytes : 0, remaining > 2 ? 2 * args.plane_stride_bytes : 0, 0};
      accs[group] = reduce_planes(plane, plane + offsets[0], plane + offsets[1], plane + offsets[2]);
    }
    TARN_UNROLL
    for (Index group_count = kGroups / 2; group_count > 0; group_count /= 2) {
      TARN_UNROLL
      for (Index i = 0; i < group_count; ++i) accs[i] = merge_pairs<Policy>(accs[2 * i], accs[(2 * i) + 1]);
    }
    policy.finish(args.dst + (first * policy.output_bytes()), accs[0], divisor, count);
  }
}

}  // namespace
}  // namespace tarn::pooling
