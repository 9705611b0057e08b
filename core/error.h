#pragma once

// Inside the library a failure is thrown as an Error. Each public call catches it with catch_as_status().

#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "core/format.h"
#include "tarn/status.h"

namespace tarn {

class Error : public std::runtime_error {
 public:
  Error(StatusCode code, const std::string& message) : std::runtime_error(message), code_(code) {}
  [[nodiscard]] StatusCode code() const { return code_; }

 private:
  StatusCode code_;
};

[[noreturn]] void throw_formatted(StatusCode code, std::string_view pattern, std::format_args arguments);

template <typename... Arguments>
[[noreturn]] void throw_error(StatusCode code, std::format_string<Arguments...> pattern, Arguments&&... arguments) {
  throw_formatted(code, pattern.get(), std::make_format_args(arguments...));
}

template <typename... Arguments>
[[noreturn]] void throw_invalid_argument(std::format_string<Arguments...> pattern, Arguments&&... arguments) {
  throw_formatted(StatusCode::InvalidArgument, pattern.get(), std::make_format_args(arguments...));
}

// Throws unless `value` is in [0, last]. The message calls it `name`.
template <typename Enum>
void check_enum_range(Enum value, Enum last, std::string_view name) {
  if (static_cast<unsigned>(value) > static_cast<unsigned>(last)) {
    throw_invalid_argument("{} has the unknown value {}", name, static_cast<int>(value));
  }
}

// Converts the exception that is being handled into a Status, whose message starts with `function`.
Status current_exception_status(std::string_view function) noexcept;

// Runs `body`, and returns a Status, or a Result if the body returns a value.
template <typename Body>
auto catch_as_status(std::string_view function, const Body& body) noexcept {
  using Value = std::invoke_result_t<const Body&>;
  using ReturnType = std::conditional_t<std::is_void_v<Value>, Status, Result<Value>>;
  try {
    if constexpr (std::is_void_v<Value>) {
      body();
      return ReturnType();
    } else {
      return ReturnType(body());
    }
  } catch (...) {
    return ReturnType(current_exception_status(function));
  }
}

}  // namespace tarn
