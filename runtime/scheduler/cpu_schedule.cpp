#include "runtime/scheduler/cpu_schedule.h"

#include <algorithm>

#include "core/error.h"
#include "core/tensor_validation.h"
#include "runtime/scheduler/cpu_slicing.h"

namespace tarn {
namespace {

// The location of an operand's element (0, 0, ...).
struct OperandAddress {
  int slot;
  Index offset;
};

// A step, with everything precomputed that does not depend on an address.
struct ScheduledStep {
  const CpuKernel* kernel;
  WorkRange range;
  int worker_count;
  std::vector<OperandAddress> inputs;
  std::vector<OperandAddress> outputs;
};

std::vector<OperandAddress> get_addresses(const std::vector<Operand>& operands) {
  if (operands.size() > kMaxOperands) {
    throw_error(StatusCode::Unsupported, "a kernel has {} operands, and the limit is {}", operands.size(),
                kMaxOperands);
  }
  std::vector<OperandAddress> addresses;
  addresses.reserve(operands.size());
  for (const Operand& operand : operands) {
    addresses.push_back({operand.slot, static_cast<Index>(byte_range(operand.info).begin)});
  }
  return addresses;
}

// The workers' scratch buffers are this far apart, or one core's stride prefetcher would steal another's cache lines.
constexpr Index kScratchGap = 64 << 10;

std::int64_t get_scratch_stride(const WorkRange& range) {
  return range.scratch_bytes == 0 ? 0 : round_up<std::int64_t>(range.scratch_bytes, kCacheLine) + kScratchGap;
}

class SlicedStep final : public Job {
 public:
  SlicedStep(const ScheduledStep& step, const CpuArguments& arguments, std::byte* scratch)
      : arguments_(arguments),
        slicing_(step.range, step.worker_count, reinterpret_cast<std::uintptr_t>(arguments.outputs[0])),
        kernel_(step.kernel),
        scratch_(scratch),
        scratch_stride_(static_cast<Index>(get_scratch_stride(step.range))) {}

  [[nodiscard]] int chunk_count() const { return slicing_.chunk_count(); }

  void run(int worker_index, int begin, int end) const noexcept override {
    kernel_->run(arguments_, slicing_.get_start(begin), slicing_.get_start(end),
                 scratch_ + (worker_index * scratch_stride_));
  }

 private:
  CpuArguments arguments_;
  Slicing slicing_;
  const CpuKernel* kernel_;
  std::byte* scratch_;
  Index scratch_stride_;
};

class CpuSchedule final : public Schedule {
 public:
  CpuSchedule(const Plan& plan, ThreadPool& pool)
      : pool_(&pool),
        workspace_bytes_(get_cpu_workspace_bytes(plan, pool.size())),
        scratch_offset_(static_cast<Index>(plan.workspace_bytes())) {
    for (const Step& step : plan.steps()) {
      const auto& [kernel, inputs, outputs] = std::get<CpuStep>(step.work);
      const WorkRange range = kernel->get_work_range();
      if (range.item_count == 0) continue;
      steps_.push_back(
          {kernel.get(), range, get_worker_count(range, pool.size()), get_addresses(inputs), get_addresses(outputs)});
    }
  }

  [[nodiscard]] std::size_t workspace_bytes() const override { return workspace_bytes_; }

  void run(std::span<const Memory* const> slots) override {
    std::byte* scratch = slots[kWorkspaceSlot]->host + scratch_offset_;
    const auto resolve = [&](const OperandAddress& operand) { return slots[operand.slot]->host + operand.offset; };
    for (const ScheduledStep& step : steps_) {
      CpuArguments arguments;
      std::ranges::transform(step.inputs, arguments.inputs.begin(), resolve);
      std::ranges::transform(step.outputs, arguments.outputs.begin(), resolve);
      if (step.worker_count == 1) {
        step.kernel->run(arguments, 0, step.range.item_count, scratch);
      } else {
        const SlicedStep job(step, arguments, scratch);
        pool_->run(job, job.chunk_count(), step.worker_count, is_long_job(step.range));
      }
    }
  }

 private:
  ThreadPool* pool_;
  std::size_t workspace_bytes_;
  Index scratch_offset_;
  std::vector<ScheduledStep> steps_;
};

}  // namespace

std::size_t get_cpu_workspace_bytes(const Plan& plan, int thread_count) {
  std::int64_t scratch = 0;
  for (const Step& step : plan.steps()) {
    const WorkRange range = std::get<CpuStep>(step.work).kernel->get_work_range();
    scratch = std::max(scratch, (get_scratch_stride(range) * get_worker_count(range, thread_count)) - kScratchGap);
  }
  const std::int64_t bytes = plan.workspace_bytes() + scratch;
  if (bytes > kMaxBytes) {
    throw_error(StatusCode::Unsupported, "the workspace would take {} bytes, and the limit is {}", bytes, kMaxBytes);
  }
  return static_cast<std::size_t>(bytes);
}

std::unique_ptr<Schedule> schedule_on_cpu(const Plan& plan, ThreadPool& pool) {
  return std::make_unique<CpuSchedule>(plan, pool);
}

}  // namespace tarn
