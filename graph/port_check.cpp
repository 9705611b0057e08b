#include "graph/port_check.h"

#include <algorithm>

#include "core/error.h"
#include "runtime/internals.h"
#include "tarn/text.h"

namespace tarn::graph {

PortCheck::PortCheck(std::span<const Port> inputs, std::span<const Port> outputs) {
  const auto add = [&](const Port& port, bool is_output) {
    const Internals::TensorState& state = Internals::state(port.tensor, "a port");
    ports_.push_back({&port, state.memory.get(), state.memory_bytes, is_output});
  };
  for (const Port& port : inputs) add(port, false);
  for (const Port& port : outputs) add(port, true);
}

void PortCheck::check_memory() {
  const auto get_begin = [](const PortMemory& entry) { return reinterpret_cast<std::uintptr_t>(entry.memory->host); };
  const auto get_end = [&](const PortMemory& entry) { return get_begin(entry) + entry.bytes; };
  if (!std::ranges::is_sorted(ports_, {}, get_begin)) std::ranges::sort(ports_, {}, get_begin);

  const PortMemory* furthest = nullptr;
  const PortMemory* last_output = nullptr;
  for (const PortMemory& entry : ports_) {
    const std::string& name = entry.port->name;
    if (entry.memory->buffer && entry.memory->buffer->is_mapped()) {
      throw_error(StatusCode::NotReady, "{} is mapped; destroy the Mapping before run()", quote_name(name));
    }
    if (entry.memory->host == nullptr) continue;
    if (entry.is_output && entry.memory->read_only)
      throw_invalid_argument("output {} was imported as const", quote_name(name));
    if (const PortMemory* other = entry.is_output ? furthest : last_output;
        other != nullptr && get_begin(entry) < get_end(*other)) {
      throw_invalid_argument("{} overlaps {}; give them separate memory", quote_name(name),
                             quote_name(other->port->name));
    }
    if (furthest == nullptr || get_end(entry) > get_end(*furthest)) furthest = &entry;
    if (entry.is_output) last_output = &entry;
  }
}

}  // namespace tarn::graph
