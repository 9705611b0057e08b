#include "core/error.h"

#include <new>

namespace tarn {

void throw_formatted(StatusCode code, std::string_view pattern, std::format_args arguments) {
  throw Error(code, format_erased(pattern, arguments));
}

Status current_exception_status(std::string_view function) noexcept {
  try {
    try {
      throw;
    } catch (const Error& error) {
      return {error.code(), tarn::format("{}: {}", function, error.what())};
    } catch (const std::bad_alloc&) {
      return {StatusCode::OutOfMemory, tarn::format("{}: out of memory", function)};
    } catch (const std::exception& error) {
      return {StatusCode::DeviceError, tarn::format("{}: {}", function, error.what())};
    }
  } catch (...) {
    // This message fits every std::string's inline buffer, so it needs no allocation.
    return {StatusCode::OutOfMemory, "no memory"};
  }
}

}  // namespace tarn
