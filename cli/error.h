#pragma once

#include <format>
#include <stdexcept>
#include <string>
#include <utility>

#include "tarn/status.h"
#include "tarn/text.h"

namespace tarn::cli {

// Reports an invalid command line, which exits with status 2. Any other exception exits with status 1.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Reports a rejected input, or a failed library call.
class InputError : public std::runtime_error {
 public:
  InputError(StatusCode code, const std::string& message) : std::runtime_error(message), code_(code) {}
  [[nodiscard]] StatusCode code() const { return code_; }

 private:
  StatusCode code_;
};

template <typename... Arguments>
[[noreturn]] void throw_input_error(std::format_string<Arguments...> pattern, Arguments&&... arguments) {
  throw InputError(StatusCode::InvalidArgument, std::format(pattern, std::forward<Arguments>(arguments)...));
}

inline void throw_if_failed(const Status& status) {
  if (!status.ok()) throw InputError(status.code(), status.message());
}

template <typename T>
T value_or_throw(Result<T> result) {
  throw_if_failed(result.status());
  return *std::move(result);
}

// Runs `body`, and prefixes `path` to the message of any InputError.
auto run_with_path_context(const std::string& path, const auto& body) {
  try {
    return body();
  } catch (const InputError& error) {
    throw InputError(error.code(), escape_text(path) + ": " + error.what());
  }
}

}  // namespace tarn::cli
