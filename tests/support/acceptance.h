#pragma once

#include <stdexcept>

#include "tarn/status.h"
#include "tarn/text.h"

namespace tarn {

// Returns false for a deliberate rejection. Throws for an unprintable message, and for the two status codes that the
// library assigns to unexpected exceptions.
inline bool is_accepted(const Status& status) {
  if (status.code() == StatusCode::DeviceError || status.code() == StatusCode::OutOfMemory ||
      escape_text(status.message()) != status.message()) {
    throw std::logic_error(status.message());
  }
  return status.ok();
}

}  // namespace tarn
