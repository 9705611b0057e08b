#pragma once

#include <cstddef>
#include <memory>

#include "runtime/device.h"
#include "runtime/scheduler/thread_pool.h"

namespace tarn {

// Returns the size of the plan's workspace and the workers' scratch. Throws if it exceeds kMaxBytes.
std::size_t get_cpu_workspace_bytes(const Plan& plan, int thread_count);

std::unique_ptr<Schedule> schedule_on_cpu(const Plan& plan, ThreadPool& pool);

}  // namespace tarn
