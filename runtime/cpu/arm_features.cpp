#include "runtime/cpu/arm_features.h"

#include <algorithm>
#include <cstdlib>
#include <string>
#include <vector>

// The source for the models and their kernels' faults is pytorch/cpuinfo, src/arm/linux/aarch64-isa.c.
namespace tarn {
namespace {

// Fields of a core's MIDR register. `model` is the implementer and the part: 0x41'D05 is Arm's Cortex-A55.
struct CoreId {
  unsigned long model = 0;
  unsigned long variant = 0;

  friend bool operator==(CoreId, CoreId) = default;
};

constexpr unsigned long kNoVariant = 16;

// The Armv8.2 cores that shipped with kernels too old to report FP16 or dotprod, each with its first variant that has
// dotprod. All their variants have FP16.
constexpr auto kArmv82Cores = std::to_array<CoreId>({
    {0x41'D05, 1},           // Cortex-A55
    {0x41'D0A, 2},           // Cortex-A75
    {0x41'D0B, 0},           // Cortex-A76
    {0x41'D0D, 0},           // Cortex-A77
    {0x48'D40, 0},           // HiSilicon's Cortex-A76
    {0x51'802, kNoVariant},  // Kryo 385 Gold
    {0x51'803, kNoVariant},  // Kryo 385 Silver
    {0x51'804, 0},           // Kryo 485 Gold
    {0x51'805, 0},           // Kryo 485 Silver
    {0x53'003, 0},           // Exynos M4
    {0x53'004, 0},           // Exynos M5
});

// Exynos 9810 pairs Armv8.0 Exynos M3 cores with Cortex-A55 r0, and before Android 9 reports the latter's features.
constexpr unsigned long kExynosM3 = 0x53'002;
constexpr CoreId kCortexA55R0{0x41'D05, 0};

std::vector<CoreId> parse_core_ids(std::istream& cpuinfo) {
  std::vector<CoreId> cores;
  for (std::string line; std::getline(cpuinfo, line);) {
    const unsigned long value = std::strtoul(line.c_str() + (line.find(':') + 1), nullptr, 16);
    if (line.starts_with("CPU implementer")) cores.push_back({.model = value << 12});
    if (line.starts_with("CPU variant") && !cores.empty()) cores.back().variant = value;
    if (line.starts_with("CPU part") && !cores.empty()) cores.back().model |= value;
  }
  return cores;
}

bool has_fp16(CoreId core) { return std::ranges::contains(kArmv82Cores, core.model, &CoreId::model); }

bool has_dotprod(CoreId core) {
  return std::ranges::any_of(kArmv82Cores,
                             [&](CoreId first) { return core.model == first.model && core.variant >= first.variant; });
}

}  // namespace

CpuFeatures correct_arm_features(CpuFeatures reported, std::istream& cpuinfo, long core_count) {
  const std::vector<CoreId> cores = parse_core_ids(cpuinfo);
  if (cores.empty()) return reported;
  if (std::ranges::contains(cores, kExynosM3, &CoreId::model)) return {};
  if (std::ssize(cores) < core_count) {
    // The offline cores are unknown, so no feature can be added. They may even be an Exynos 9810's big cores.
    return std::ranges::count(cores, kCortexA55R0) == std::ssize(cores) ? CpuFeatures() : reported;
  }
  if (std::ranges::all_of(cores, has_fp16)) reported.set(CpuFeature::Fp16, true);
  if (std::ranges::all_of(cores, has_dotprod)) reported.set(CpuFeature::DotProd, true);
  return reported;
}

}  // namespace tarn
