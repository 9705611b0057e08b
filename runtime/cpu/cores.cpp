#include "runtime/cpu/cores.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <fstream>
#include <optional>

#include "core/error.h"

namespace tarn {
namespace {

// This has the layout of a CoreSet: an array of words, lowest bit first. One cpu_set_t holds as few as 32 cores.
using AffinityMask = std::array<cpu_set_t, sizeof(CoreSet) / sizeof(cpu_set_t)>;

// A larger system is a server, where a restricted process usually stays so, and threads for all cores would be wasted.
constexpr std::size_t kMaxMobileCoreCount = 16;

// A sysfs file with each core's speed. A cluster is little if it is below `little_ratio` of the fastest core's speed.
struct SpeedMetric {
  const char* file;
  double little_ratio;
};
// Capacity accounts for the microarchitecture. Older kernels have only the frequency, which understates the gap.
constexpr std::array kSpeedMetrics{SpeedMetric{"cpu_capacity", 0.7}, SpeedMetric{"cpufreq/cpuinfo_max_freq", 0.85}};

std::optional<std::size_t> read_number(const std::string& sysfs, std::size_t core, const char* file) {
  std::ifstream stream(tarn::format("{}/cpu{}/{}", sysfs, core, file));
  std::size_t number = 0;
  if (!(stream >> number)) return std::nullopt;
  return number;
}

// Returns the slowest cluster, if it is much slower than the fastest. A middle cluster counts as big.
CoreSet find_little_cores(const std::string& sysfs, std::size_t core_count) {
  CoreSet little_cores;
  for (const SpeedMetric& metric : kSpeedMetrics) {
    std::vector<std::pair<double, std::size_t>> speeds;
    for (std::size_t core = 0; core < core_count; ++core) {
      if (const auto speed = read_number(sysfs, core, metric.file)) speeds.emplace_back(*speed, core);
    }
    if (speeds.empty()) continue;
    const auto [slowest, fastest] = std::ranges::minmax(speeds);
    // Cores of one model differ by a few per cent.
    const double threshold = std::min(slowest.first * 1.1, fastest.first * metric.little_ratio);
    for (const auto& [speed, core] : speeds) little_cores[core] = speed < threshold;
    if (little_cores.any()) break;
  }
  return little_cores;
}

}  // namespace

CorePolicy::CorePolicy(const ContextOptions& options, const CoreSet& allowed, const std::string& sysfs)
    : requested_threads_(options.threads), has_named_cores_(!options.cores.empty()) {
  for (const int core : options.cores) {
    if (core < 0 || std::cmp_greater_equal(core, allowed.size()) || !allowed[core]) {
      throw_invalid_argument("cores names {}, but the process may use only {}", core, describe_cores(allowed));
    }
    preferred_cores_.set(core);
  }
  CoreSet all_cores = allowed;
  // With one thread there is no worker to place.
  if (!has_named_cores_ && requested_threads_ != 1) {
    for (std::size_t core = 0; access(tarn::format("{}/cpu{}", sysfs, core).c_str(), F_OK) == 0; ++core) {
      all_cores.set(core);
      first_siblings_.push_back(read_number(sysfs, core, "topology/thread_siblings_list").value_or(core));
    }
    preferred_cores_ = ~find_little_cores(sysfs, first_siblings_.size());
  }
  const bool is_mobile = all_cores.count() <= kMaxMobileCoreCount;
  pool_size_ = std::max(place_threads(allowed).thread_count, is_mobile ? place_threads(all_cores).thread_count : 1);
}

ThreadPlacement CorePolicy::place_threads(const CoreSet& allowed) const noexcept {
  CoreSet cores = allowed & preferred_cores_;
  if (cores.none() || (!has_named_cores_ && std::cmp_less(cores.count(), requested_threads_))) cores = allowed;
  return {cores, requested_threads_ != 0 ? requested_threads_ : std::clamp(count_physical_cores(cores), 1, pool_size_)};
}

// Hardware threads of one core share its vector units, so a second one adds little throughput.
int CorePolicy::count_physical_cores(const CoreSet& cores) const noexcept {
  CoreSet physical_cores = cores;
  for (std::size_t core = 0; core < first_siblings_.size(); ++core) {
    if (cores[core] && first_siblings_[core] < core) physical_cores.reset(core).set(first_siblings_[core]);
  }
  return static_cast<int>(physical_cores.count());
}

CoreSet get_allowed_cores() {
  const CoreSet cores = get_affinity(getpid());
  if (cores.none()) throw_error(StatusCode::Unavailable, "cannot read the process's CPU affinity (errno {})", errno);
  return cores;
}

CoreSet get_affinity(pid_t thread_id) noexcept {
  AffinityMask mask{};
  sched_getaffinity(thread_id, sizeof(mask), mask.data());
  return std::bit_cast<CoreSet>(mask);
}

void set_affinity(pid_t thread_id, const CoreSet& cores) noexcept {
  const auto mask = std::bit_cast<AffinityMask>(cores);
  sched_setaffinity(thread_id, sizeof(mask), mask.data());
}

std::string describe_cores(const CoreSet& cores) {
  std::string text;
  for (std::size_t core = 0; core < cores.size(); ++core) {
    if (!cores[core]) continue;
    const std::size_t first = core;
    while (core + 1 < cores.size() && cores[core + 1]) ++core;
    text += tarn::format("{}{}", text.empty() ? "" : ", ", first);
    if (core != first) text += tarn::format("-{}", core);
  }
  return text;
}

}  // namespace tarn
