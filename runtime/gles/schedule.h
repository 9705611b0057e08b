#pragma once

#include <memory>

#include "runtime/device.h"
#include "runtime/gles/gl_context.h"
#include "runtime/gles/programs.h"

namespace tarn {

// Compiles the plan's programs, so that a run only binds and dispatches.
// A device's schedules share `unflushed_cost`, and access it only under a CurrentContext.
std::unique_ptr<Schedule> create_gles_schedule(const Plan& plan, const std::shared_ptr<GlContext>& context,
                                               ProgramCache& programs, std::int64_t& unflushed_cost);

}  // namespace tarn
