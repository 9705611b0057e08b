#pragma once

#include "benchmarks/common/variant.h"
#include "core/isa.h"

namespace tarn::bench {

Peer onednn(Isa isa);
Transposer onednn_transposer();

Peer xnnpack();

}  // namespace tarn::bench
