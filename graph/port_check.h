#pragma once

#include <span>
#include <vector>

#include "runtime/memory/memory.h"
#include "tarn/network.h"

namespace tarn::graph {

// Each layer checks only its own tensors, after the earlier layers have run. This checks everything that the caller can
// change before the first layer runs, so that a refused run changes nothing.
class PortCheck {
 public:
  PortCheck() = default;
  // The ports must outlive this.
  PortCheck(std::span<const Port> inputs, std::span<const Port> outputs);

  // Throws if a port is mapped, or an output is read-only or overlaps another port. It needs the device to be held,
  // and allocates nothing.
  void check_memory();

 private:
  struct PortMemory {
    const Port* port;
    const Memory* memory;
    std::size_t bytes;
    bool is_output;
  };

  std::vector<PortMemory> ports_;
};

}  // namespace tarn::graph
