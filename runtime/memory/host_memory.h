#pragma once

#include <cstddef>

#include "runtime/memory/memory.h"

namespace tarn {

// Returns zeroed memory that is aligned to a cache line.
Memory allocate_host_memory(std::size_t bytes);

}  // namespace tarn
