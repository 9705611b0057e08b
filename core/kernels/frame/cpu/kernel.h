#pragma once

#include <memory>

#include "core/kernels/frame/cpu/resampler.h"
#include "core/kernels/frame/output.h"

namespace tarn {

// Adds the kernel. Each run converts the frame that was last set in the returned tables, which the plan keeps alive.
std::shared_ptr<frame::ResamplingTables> plan_cpu_frame_to_tensor(const FrameOutput& output, Plan& plan);

}  // namespace tarn
