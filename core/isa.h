#pragma once

// A CPU target is a base instruction set plus optional features. site_scons/sources.py maps each kernel file suffix to
// its compiler flags, and runtime/cpu/cpu_targets.cpp lists the named presets.

#include <array>
#include <cstddef>
#include <initializer_list>
#include <string_view>
#include <utility>

namespace tarn {

// The base instruction sets. Each *.simd.cpp file is compiled for every one that the architecture has.
enum class Isa { Portable, Avx2, Avx512, Neon };

// Extensions of a base. Only files with the feature's suffix, such as *.fp16.cpp, are compiled with it enabled.
// Vnni means AVX-VNNI with Isa::Avx2, and AVX512-VNNI with Isa::Avx512.
enum class CpuFeature { Fp16, DotProd, I8mm, Vnni };

inline constexpr std::array<std::string_view, 4> kCpuFeatureNames{"fp16", "dotprod", "i8mm", "vnni"};

constexpr std::string_view to_string(Isa isa) {
  constexpr std::array<std::string_view, 4> kNames{"portable", "avx2", "avx512", "neon"};
  return kNames[static_cast<std::size_t>(isa)];
}

// A set of CpuFeature values.
class CpuFeatures {
 public:
  constexpr CpuFeatures() = default;
  constexpr CpuFeatures(std::initializer_list<CpuFeature> features) {
    for (const CpuFeature feature : features) set(feature, true);
  }

  [[nodiscard]] constexpr bool contains(CpuFeature feature) const { return (bits_ & to_mask(feature)) != 0; }
  [[nodiscard]] constexpr bool contains_all(CpuFeatures other) const { return (other.bits_ & ~bits_) == 0; }
  constexpr void set(CpuFeature feature, bool is_present) {
    bits_ = is_present ? bits_ | to_mask(feature) : bits_ & ~to_mask(feature);
  }

  friend constexpr bool operator==(CpuFeatures, CpuFeatures) = default;

 private:
  static constexpr unsigned to_mask(CpuFeature feature) { return 1U << std::to_underlying(feature); }

  unsigned bits_ = 0;
};

// The base instruction sets of this build, fastest first.
#if defined(TARN_ONLY_ISA)
inline constexpr std::array kSimdBuilds{Isa::TARN_ONLY_ISA};
#elif defined(__x86_64__)
inline constexpr std::array kSimdBuilds{Isa::Avx512, Isa::Avx2, Isa::Portable};
#elif defined(__aarch64__) || defined(__arm__)
inline constexpr std::array kSimdBuilds{Isa::Neon};
#else
inline constexpr std::array kSimdBuilds{Isa::Portable};
#endif

// Returns whether this architecture compiles the files with the feature's suffix. Guard references to their functions
// with `if constexpr`, and check Target::features before selecting one.
consteval bool is_compiled([[maybe_unused]] CpuFeature feature) {
#if defined(__aarch64__)
  return feature != CpuFeature::Vnni;
#elif defined(__x86_64__)
  return feature == CpuFeature::Vnni;
#else
  return false;
#endif
}

// Calls `select.operator()<I>()`, where I is the compile-time value of `isa`. Each *.simd.cpp file defines one
// specialization of a function template over Isa, and the rest of the library calls it through this.
template <std::size_t kBuild = 0, typename Select>
auto dispatch_isa(Isa isa, const Select& select) {
  if constexpr (kBuild + 1 < kSimdBuilds.size()) {
    if (isa != kSimdBuilds[kBuild]) return dispatch_isa<kBuild + 1>(isa, select);
  }
  return select.template operator()<kSimdBuilds[kBuild]>();
}

}  // namespace tarn
