#include "core/error.h"
#include "runtime/device.h"

namespace tarn {

std::shared_ptr<Device> create_gles_device(const ContextOptions& /*options*/, gles::ContextMode /*mode*/) {
  throw_error(StatusCode::Unavailable, "this build has no GLES backend; build it with gles=1");
}

}  // namespace tarn
