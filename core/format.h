#pragma once

#include <format>
#include <string>
#include <string_view>

namespace tarn {

std::string format_erased(std::string_view pattern, std::format_args arguments);

// std::format. Calling that directly would compile the whole formatting library into every translation unit.
template <typename... Arguments>
std::string format(std::format_string<Arguments...> pattern, Arguments&&... arguments) {
  return format_erased(pattern.get(), std::make_format_args(arguments...));
}

}  // namespace tarn
