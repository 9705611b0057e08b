#pragma once

#include <utility>

#include "core/error.h"

namespace tarn {

// Converts a failure of the public API into an exception.
inline void throw_if_failed(const Status& status) {
  if (!status.ok()) throw Error(status.code(), status.message());
}

template <typename T>
T value_or_throw(Result<T> result) {
  throw_if_failed(result.status());
  return *std::move(result);
}

}  // namespace tarn
