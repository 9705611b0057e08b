#include "runtime/cpu/cores.h"
#include "runtime/cpu/cpu_targets.h"
#include "runtime/device.h"
#include "runtime/memory/host_memory.h"
#include "runtime/scheduler/cpu_schedule.h"

namespace tarn {
namespace {

class CpuDevice final : public Device {
 public:
  CpuDevice(const CpuTarget& cpu, const CorePolicy& policy)
      : target_{.backend = Backend::Cpu, .isa = cpu.isa, .features = cpu.features, .threads = policy.pool_size()},
        target_name_(cpu.name),
        pool_(policy) {}

  [[nodiscard]] const Target& target() const override { return target_; }

  [[nodiscard]] std::vector<DeviceProperty> properties() const override {
    const ThreadPlacement placement = pool_.get_placement();
    return {{"target", std::string(target_name_)},
            {"features", describe_features(target_.features)},
            {"threads", std::to_string(placement.thread_count)},
            {"cores", describe_cores(placement.cores)}};
  }

  Memory allocate(std::size_t bytes) override { return allocate_host_memory(bytes); }
  void check_limits(const Plan& plan) const override { get_cpu_workspace_bytes(plan, pool_.size()); }
  std::unique_ptr<Schedule> schedule(const Plan& plan) override { return schedule_on_cpu(plan, pool_); }
  void sync() override {}

 private:
  Target target_;
  std::string_view target_name_;
  ThreadPool pool_;
};

}  // namespace

std::shared_ptr<Device> create_cpu_device(const ContextOptions& options) {
  return std::make_shared<CpuDevice>(select_cpu_target(options.cpu_target), CorePolicy(options, get_allowed_cores()));
}

}  // namespace tarn
