#pragma once

// Lists the microkernels that are instantiated for each policy. Each adds build time and code size.

#include "core/kernels/pooling/cpu/horizontal_loop.h"
#include "core/kernels/pooling/cpu/line_loops.h"
#include "core/kernels/pooling/cpu/lookup_loop.h"
#include "core/kernels/pooling/cpu/stream_loop.h"

namespace tarn::pooling {
namespace {

template <typename T, typename... Rest>
constexpr Pack<T, 1 + sizeof...(Rest)> make_pack(T first, Rest... rest) {
  return {first, rest...};
}

template <typename T, Index kCount>
constexpr List<T> to_list(const Pack<T, kCount>& items) {
  return {items.items, kCount};
}

template <typename Policy, Index kRows, Index kStride, bool kIs3d = false>
constexpr Slide kSlide{kRows, kStride, kIs3d, slide<Policy, kRows, kStride, kIs3d>};

// The two-row variant serves the padded edges.
template <typename P>
constexpr auto kSlides =
    make_pack(kSlide<P, 3, 1>, kSlide<P, 3, 2>, kSlide<P, 2, 1, true>, kSlide<P, 3, 1, true>, kSlide<P, 3, 2, true>);

template <typename Policy, Index... kTaps>
constexpr auto kReductions = make_pack(FixedBoxReduction{kTaps, reduce_fixed<Policy, kTaps>}...);

template <typename Policy, Index kTaps, Index kCarryCount, bool kStoresOutput>
constexpr FixedStream kStream{kTaps, kCarryCount, kStoresOutput, stream<Policy, kTaps, kCarryCount, kStoresOutput>};

// These serve global pooling, 3x3 windows at strides 1 and 2, and 5x5 windows.
template <typename P>
constexpr auto kStreams =
    make_pack(kStream<P, 1, 1, false>, kStream<P, 3, 0, false>, kStream<P, 3, 1, false>, kStream<P, 3, 1, true>,
              kStream<P, 3, 2, true>, kStream<P, 2, 2, true>, kStream<P, 5, 4, true>);

template <typename Policy, Index kVectors, Index kTaps, bool kFullLoads = true>
constexpr FixedLookup kLookup{kVectors, kTaps, kFullLoads, look_up<Policy, kVectors, kTaps, kFullLoads>};

constexpr Index kMaxVectors = simd::kLookupVectors;

// The last entry must support any shuffle group.
template <typename P>
constexpr auto kLookups = make_pack(kLookup<P, 1, 0>, kLookup<P, kMaxVectors, 0>, kLookup<P, kMaxVectors, 0, false>);

template <typename P>
constexpr auto kFixedLookups = make_pack(kLookup<P, 2, 2>, kLookup<P, kMaxVectors - 1, 3>, kLookup<P, kMaxVectors, 3>,
                                         kLookup<P, kMaxVectors - 1, 5>, kLookup<P, 2, 5>, kLookup<P, 1, 0>,
                                         kLookup<P, kMaxVectors, 0>, kLookup<P, kMaxVectors, 0, false>);

// Returns the microkernels for windows of up to 256 taps.
template <typename Policy>
constexpr Microkernels make_small_window_kernels() {
  Microkernels kernels{};
  kernels.lanes = Policy::kLanes;
  kernels.vector_bytes = simd::kBytes;
  kernels.carry_bytes = sizeof(typename Policy::Accumulator);
  kernels.has_masks = simd::kHasMasks;
  kernels.reduce.input_to_output = reduce<Policy, true, true>;
  kernels.stream = stream<Policy, 0, 0, false>;
  kernels.lookups = to_list(kLookups<Policy>);
  kernels.encode_pattern = encode_pattern<Policy>;
  return kernels;
}

// Adds unrolled microkernels for the most common windows.
template <typename Policy>
constexpr Microkernels add_fixed_windows(Microkernels kernels) {
  if constexpr (simd::kIsa != Isa::Portable) {
    kernels.fixed_reductions = to_list(kReductions<Policy, 2, 3, 4, 6, 8>);
    if constexpr (Policy::input_bytes() > 1) {
      kernels.wide_reduce = reduce<Policy, true, true, simd::kRegisters / 2>;
      kernels.wide_lanes = simd::kRegisters / 2 * Policy::kLanes;
    }
    kernels.slides = to_list(kSlides<Policy>);
    kernels.lookups = to_list(kFixedLookups<Policy>);
  }
  // Sliding takes fewer instructions than streaming, but reads several rows at once, which is slow on x86's caches.
  if constexpr (simd::kIsa == Isa::Avx512 || simd::kIsa == Isa::Avx2) kernels.fixed_streams = to_list(kStreams<Policy>);
  return kernels;
}

// FirstPassPolicy reads the input of a pass that has few taps.
template <typename Policy, typename FirstPassPolicy = Policy>
constexpr Microkernels add_separable_passes(Microkernels kernels) {
  using PartialPolicy = typename Policy::PartialPolicy;
  kernels.partial_bytes = Policy::kPartialBytes;
  kernels.reduce.input_to_partials = reduce<FirstPassPolicy, true, false>;
  kernels.reduce.partials_to_partials = reduce<PartialPolicy, PartialPolicy::kLoadsPartials, false>;
  kernels.reduce.partials_to_output = reduce<Policy, false, true>;
  kernels.scan = {nullptr, scan<Policy, true, false>, scan<PartialPolicy, PartialPolicy::kLoadsPartials, false>,
                  scan<Policy, false, true>};
  return kernels;
}

template <typename Policy, typename SmallWindowPolicy = Policy>
constexpr Microkernels make_generic_kernels() {
  Microkernels kernels =
      add_separable_passes<Policy, SmallWindowPolicy>(make_small_window_kernels<SmallWindowPolicy>());
  kernels.reduce_horizontal = reduce_horizontal<Policy>;
  return kernels;
}

template <typename Policy, typename SmallWindowPolicy = Policy>
constexpr Microkernels kGenericMicrokernels = make_generic_kernels<Policy, SmallWindowPolicy>();

// Networks nearly always request indices for F32, with 2x2 or 3x3 windows.
template <typename Policy>
constexpr Microkernels kIndexedMicrokernels = [] {
  Microkernels kernels = kGenericMicrokernels<Policy>;
  if constexpr (simd::kIsa != Isa::Portable) {
    kernels.fixed_reductions = to_list(kReductions<Policy, 4, 9>);
    kernels.lookups = to_list(kFixedLookups<Policy>);
  }
  return kernels;
}();

template <typename Policy, typename SmallWindowPolicy = Policy>
constexpr Microkernels kTunedMicrokernels =
    add_fixed_windows<SmallWindowPolicy>(kGenericMicrokernels<Policy, SmallWindowPolicy>);

}  // namespace
}  // namespace tarn::pooling
