#include "tarn/text.h"

#include <algorithm>
#include <array>
#include <bit>

#include "core/format.h"
#include "tarn/model.h"

namespace tarn {
namespace {

// Returns the byte count of the first character, or 0 if it is a control character or invalid UTF-8.
std::size_t get_printable_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return lead >= 0x20 && lead != 0x7F ? 1 : 0;
  const std::size_t length = std::countl_one(lead);
  if (length < 2 || length > 4 || length > text.size()) return 0;
  char32_t code_point = lead & (0x7F >> length);
  for (const char next : text.substr(1, length - 1)) {
    if ((next & 0xC0) != 0x80) return 0;
    code_point = code_point << 6 | (next & 0x3F);
  }
  // Smaller code points are control characters or overlong encodings.
  constexpr std::array<char32_t, 3> kMinCodePoints{0xA0, 0x800, 0x10000};
  const auto is_between = [=](char32_t first, char32_t last) { return code_point >= first && code_point <= last; };
  const bool is_character = is_between(kMinCodePoints.at(length - 2), 0x10FFFF) && !is_between(0xD800, 0xDFFF);
  const bool breaks_or_reorders_line = is_between(0x2028, 0x202E) || is_between(0x2066, 0x2069);
  return is_character && !breaks_or_reorders_line ? length : 0;
}

}  // namespace

std::string escape_text(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const std::size_t length = get_printable_length(text);
    result += length > 0 ? std::string(text.substr(0, length)) : tarn::format("\\x{:02x}", text[0] & 0xFF);
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return result;
}

std::string quote_name(std::string_view name) {
  constexpr std::size_t kMaxQuotedBytes = 200;
  return "'" + escape_text(name.substr(0, kMaxQuotedBytes)) + (name.size() > kMaxQuotedBytes ? "...'" : "'");
}

std::string format_shape(const ModelInput& input) {
  const Dims& shape = input.info.shape;
  if (input.any_shape) return "any shape";
  if (!std::ranges::contains(shape, ModelInput::kOpen)) return to_string(shape);
  std::string text;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const bool has_name = axis < input.axis_names.size() && !input.axis_names[axis].empty();
    const std::string name = has_name ? escape_text(input.axis_names[axis]) : "?";
    text += (axis == 0 ? "" : " x ") + (shape[axis] == ModelInput::kOpen ? name : std::to_string(shape[axis]));
  }
  return text;
}

}  // namespace tarn
