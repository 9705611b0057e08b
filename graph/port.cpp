#include <algorithm>
#include <utility>

#include "core/error.h"
#include "tarn/network.h"

namespace tarn {

Status Port::write_int64(std::span<const std::int64_t> values) const {
  std::vector<std::int32_t> stored;
  Status status = catch_as_status("Port::write_int64", [&] {
    const auto is_too_wide = [](std::int64_t value) { return !std::in_range<std::int32_t>(value); };
    if (const auto wide = std::ranges::find_if(values, is_too_wide); wide != values.end()) {
      throw_invalid_argument("element {} is {}, but int64 values must fit in 32 bits", wide - values.begin(), *wide);
    }
    stored.assign(values.begin(), values.end());
  });
  if (status.ok()) status = tensor.write(stored);
  return status;
}

Status Port::read_int64(std::span<std::int64_t> values) const {
  std::vector<std::int32_t> stored;
  Status status = catch_as_status("Port::read_int64", [&] { stored.resize(values.size()); });
  if (status.ok()) status = tensor.read(stored);
  if (status.ok()) std::ranges::copy(stored, values.begin());
  return status;
}

}  // namespace tarn
