#pragma once

#include <string>
#include <string_view>

#include "tarn/export.h"

namespace tarn {

/// Makes `text`, such as a name from a model file, safe to print: control characters and invalid UTF-8 become `\xNN`.
TARN_API std::string escape_text(std::string_view text);

/// Formats `name` as messages do: escaped, in single quotes, and truncated after 200 bytes.
TARN_API std::string quote_name(std::string_view name);

}  // namespace tarn
