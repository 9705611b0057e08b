#include "benchmarks/timing/loops.h"

#if defined(__AVX2__)
#include <immintrin.h>
#endif

#include <cstdint>

#include "core/arithmetic.h"
#include "tarn/half.h"

namespace tarn::bench {
namespace {

#if defined(__AVX512F__)
constexpr Isa kBuild = Isa::Avx512;
constexpr std::size_t kVectorBytes = 64;
#elif defined(__AVX2__)
constexpr Isa kBuild = Isa::Avx2;
constexpr std::size_t kVectorBytes = 32;
#else
constexpr Isa kBuild = kSimdBuilds.back();
constexpr std::size_t kVectorBytes = 16;
#endif

using Vector [[gnu::vector_size(kVectorBytes), gnu::may_alias]] = std::uint32_t;
constexpr std::size_t kPerLine = kCacheLine / kVectorBytes;
// A group is four lines.
constexpr std::size_t kGroup = 4 * kPerLine;

// Everything that is read is folded into these, so that no load can be dropped, and no load waits for another.
struct Sink {
  Vector folded[4]{};

  [[gnu::always_inline]] void read(const Vector* group) {
#pragma GCC unroll 16
    for (std::size_t i = 0; i < kGroup; ++i) folded[i % 4] |= group[i];
  }
  [[gnu::always_inline]] void write(Vector* group) const {
#pragma GCC unroll 16
    for (std::size_t i = 0; i < kGroup; ++i) group[i] = folded[i % 4];
  }
  // Processes the remainder of the input, and then of the output.
  [[gnu::always_inline]] void finish(const Vector* input, const Vector* input_end, Vector* output, Vector* output_end) {
    for (; input + kGroup <= input_end; input += kGroup) read(input);
    for (; input < input_end; ++input) folded[0] |= *input;
    const Vector all = folded[0] | folded[1] | folded[2] | folded[3];
    for (; output + kGroup <= output_end; output += kGroup) write(output);
    for (; output < output_end; ++output) *output = all;
    output_end[-1] = all;
  }
};

// Reads `kStreams` parts of the input side by side, and spreads the writes evenly among the reads. With no stream, all
// of the reads come first.
template <std::size_t kStreams, std::size_t kPrefetchBytes = 0>
void floor_loop(const std::byte* input, std::size_t input_lines, std::byte* output, std::size_t output_lines) {
  const auto* from = reinterpret_cast<const Vector*>(input);
  auto* to = reinterpret_cast<Vector*>(output);
  const Vector* const from_end = from + (input_lines * kPerLine);
  Vector* const to_end = to + (output_lines * kPerLine);
  Sink sink;
  if constexpr (kStreams > 0) {
    // An odd count keeps the streams out of each other's cache sets.
    const std::size_t full_iterations = input_lines / 4 / kStreams;
    const std::size_t iterations = full_iterations == 0 ? 0 : (full_iterations - 1) | 1;
    std::size_t pending_writes = 0;
    for (std::size_t iteration = 0; iteration < iterations; ++iteration) {
#pragma GCC unroll 4
      for (std::size_t stream = 0; stream < kStreams; ++stream) {
        const Vector* group = from + (((stream * iterations) + iteration) * kGroup);
        if constexpr (kPrefetchBytes > 0) {
#pragma GCC unroll 4
          for (std::size_t i = 0; i < kGroup; i += kPerLine)
            __builtin_prefetch(group + i + (kPrefetchBytes / kVectorBytes));
        }
        sink.read(group);
      }
      for (pending_writes += output_lines / 4; pending_writes >= iterations; pending_writes -= iterations, to += kGroup)
        sink.write(to);
    }
    from += kStreams * iterations * kGroup;
  }
  sink.finish(from, from_end, to, to_end);
}

// These two round the count up to whole vectors, for which the buffers have slack.
void widen_halves(const std::byte* input, std::byte* output, std::size_t count) {
  const auto* from = reinterpret_cast<const Half*>(input);
  auto* to = reinterpret_cast<float*>(output);
#if defined(__AVX512F__)
  for (std::size_t i = 0; i < count; i += 16) {
    _mm512_storeu_ps(to + i, _mm512_maskz_cvtph_ps(0xFFFF, _mm256_loadu_epi16(from + i)));
  }
#elif defined(__AVX2__)
  for (std::size_t i = 0; i < count; i += 8) {
    _mm256_storeu_ps(to + i, _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from + i))));
  }
#else
  for (std::size_t i = 0; i < count; ++i) to[i] = from[i];
#endif
}

void narrow_floats(const std::byte* input, std::byte* output, std::size_t count) {
  const auto* from = reinterpret_cast<const float*>(input);
  auto* to = reinterpret_cast<Half*>(output);
#if defined(__AVX512F__)
  for (std::size_t i = 0; i < count; i += 16) {
    _mm256_storeu_epi16(to + i, _mm512_maskz_cvtps_ph(0xFFFF, _mm512_loadu_ps(from + i), _MM_FROUND_TO_NEAREST_INT));
  }
#elif defined(__AVX2__)
  for (std::size_t i = 0; i < count; i += 8) {
    _mm_storeu_si128(reinterpret_cast<__m128i*>(to + i),
                     _mm256_cvtps_ph(_mm256_loadu_ps(from + i), _MM_FROUND_TO_NEAREST_INT));
  }
#else
  for (std::size_t i = 0; i < count; ++i) to[i] = from[i];
#endif
}

}  // namespace

template <>
Loops get_loops<kBuild>() {
  return {
      {floor_loop<0>, floor_loop<1>, floor_loop<2>, floor_loop<4>, floor_loop<1, 2048>}, widen_halves, narrow_floats};
}

}  // namespace tarn::bench
