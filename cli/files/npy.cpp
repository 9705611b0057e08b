#include "cli/files/npy.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <format>
#include <numeric>
#include <optional>
#include <string>

#include "cli/error.h"

namespace tarn::cli {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
// This is NumPy's own limit.
constexpr std::size_t kMaxAxes = 64;
constexpr std::size_t kMaxStringLength = 24;

struct Header {
  std::optional<std::string_view> type;
  std::optional<bool> fortran_order;
  std::optional<std::vector<std::int64_t>> shape;
};

// Reads the header, which is a Python dictionary: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : rest_(text) {}

  Header parse_dictionary() {
    Header header;
    expect("{");
    parse_items_until("}", [&] { parse_entry(header); });
    if (!header.type || !header.fortran_order || !header.shape) {
      throw_input_error("the .npy header lacks one of descr, fortran_order and shape");
    }
    return header;
  }

 private:
  void skip_spaces() { rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size())); }

  bool accept(std::string_view token) {
    skip_spaces();
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  [[noreturn]] void throw_syntax_error(std::string_view expected) const {
    std::string found(rest_.substr(0, kMaxStringLength));
    // A null would end the message.
    std::ranges::replace(found, '\0', '?');
    throw_input_error("the .npy header is damaged: expected {} at \"{}\"", expected, found);
  }

  void expect(std::string_view token) {
    if (!accept(token)) throw_syntax_error(token);
  }

  template <typename Item>
  void parse_items_until(std::string_view close, const Item& item) {
    while (!accept(close)) {
      item();
      if (!accept(",")) return expect(close);
    }
  }

  std::string_view parse_string() {
    const char quote = accept("'") ? '\'' : accept("\"") ? '"' : '\0';
    const std::string_view text = rest_.substr(0, rest_.find(quote));
    if (quote == '\0' || text.size() == rest_.size() || text.size() > kMaxStringLength ||
        text.find('\0') < text.size()) {
      throw_syntax_error("a short string");
    }
    rest_.remove_prefix(text.size() + 1);
    return text;
  }

  bool parse_boolean() {
    if (accept("True")) return true;
    expect("False");
    return false;
  }

  std::vector<std::int64_t> parse_shape() {
    std::vector<std::int64_t> shape;
    expect("(");
    parse_items_until(")", [&] {
      if (shape.size() == kMaxAxes) throw_input_error("the .npy shape has more than {} axes", kMaxAxes);
      std::int64_t size = 0;
      const auto [stop, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), size);
      if (error != std::errc() || size < 0) throw_syntax_error("a size");
      rest_.remove_prefix(stop - rest_.data());
      // Python 2 marked long integers.
      accept("L");
      shape.push_back(size);
    });
    return shape;
  }

  void parse_entry(Header& header) {
    const std::string_view key = parse_string();
    expect(":");
    if (key == "descr") {
      if (accept("[")) throw_input_error("it is a structured array; save one field of it");
      header.type = parse_string();
    } else if (key == "fortran_order") {
      header.fortran_order = parse_boolean();
    } else if (key == "shape") {
      header.shape = parse_shape();
    } else {
      throw_input_error("the .npy header has the unknown key '{}'", key);
    }
  }

  std::string_view rest_;
};

// Removes the magic, version and header from the front of `file`.
std::string_view consume_header(ByteView& file) {
  const auto consume = [&file](std::size_t count) {
    if (file.size() < count) throw_input_error("it is truncated: the file ends inside the .npy header");
    const ByteView taken = file.first(count);
    file = file.subspan(count);
    return taken;
  };
  consume(kMagic.size());
  const ByteView version = consume(2);
  const int major = std::to_integer<int>(version[0]);
  const int minor = std::to_integer<int>(version[1]);
  if (major < 1 || major > 3 || minor != 0)
    throw_input_error("it is .npy version {}.{}, but Tarn reads 1.0 to 3.0", major, minor);
  const ByteView field = consume(major == 1 ? 2 : 4);
  std::uint32_t length = 0;
  std::memcpy(&length, field.data(), field.size());
  return as_text(consume(length));
}

Element parse_element(std::string_view type) {
  const std::string_view code = type.substr(type.find_first_of("<>|=") == 0 ? 1 : 0);
  std::string known;
  for (const ElementTraits& candidate : list_element_traits()) {
    if (candidate.code == code) return candidate.element;
    known += std::format("{}{}", known.empty() ? "" : ", ", candidate.name);
  }
  if (code.starts_with('O')) throw_input_error("it holds pickled Python objects, not numbers");
  throw_input_error("it has the element type '{}'; convert it with astype() to one of {}", type, known);
}

void check_size(const Array& array, std::size_t actual_bytes) {
  std::uint64_t expected_bytes = get_traits(array.element).size;
  for (const std::int64_t size : array.shape) {
    if (__builtin_mul_overflow(expected_bytes, size, &expected_bytes))
      throw_input_error("the .npy shape is too large for any file");
  }
  if (actual_bytes < expected_bytes)
    throw_input_error("it is truncated: its shape needs {} bytes of data, but it has {}", expected_bytes, actual_bytes);
  if (actual_bytes > expected_bytes)
    throw_input_error("it has {} bytes after its array; save one array to a file", actual_bytes - expected_bytes);
}

float to_float(double value) {
  const auto rounded = static_cast<float>(value);
  if (std::isinf(rounded) && !std::isinf(value))
    throw_input_error("it holds {}, which is too large for float32", value);
  return rounded;
}

}  // namespace

bool is_npy(ByteView file) { return as_text(file).starts_with(kMagic); }

Array decode_npy(ByteView file) {
  if (!is_npy(file)) throw_input_error("it is not an .npy file");
  const Header header = HeaderParser(consume_header(file)).parse_dictionary();
  Array array{parse_element(*header.type), *header.shape};
  check_size(array, file.size());
  array.bytes.assign(file.begin(), file.end());

  if (header.type->starts_with('>')) swap_byte_order(array);
  // NumPy treats every nonzero byte as true, but a Bool tensor holds only 0 and 1.
  if (array.element == Element::Bool) {
    for (std::byte& element : array.bytes) element = std::min(element, std::byte{1});
  }
  if (array.element == Element::Float64) array = convert_elements<double, float>(array, Element::Float32, to_float);
  if (*header.fortran_order) {
    std::ranges::reverse(array.shape);
    std::vector<std::size_t> axes(array.shape.size());
    std::iota(axes.rbegin(), axes.rend(), 0);
    array = transpose(array, axes);
  }
  return array;
}

Bytes encode_npy(const Array& array) {
  std::string shape;
  for (const std::int64_t size : array.shape) shape += std::format("{}, ", size);
  const ElementTraits& element = get_traits(array.element);
  std::string header = std::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}), }}",
                                   element.size == 1 ? '|' : '<', element.code, shape);
  // The data starts on a multiple of 64 bytes, after the magic, version 1.0, the header's length and a last newline.
  constexpr std::size_t kAlignment = 64;
  header.append(kAlignment - 1 - (kMagic.size() + 4 + header.size()) % kAlignment, ' ').push_back('\n');
  const std::string front = std::string(kMagic) +
                            std::string{1, 0, static_cast<char>(header.size()), static_cast<char>(header.size() >> 8)} +
                            header;

  Bytes file(front.size() + array.bytes.size());
  std::ranges::copy(array.bytes, std::ranges::copy(std::as_bytes(std::span(front)), file.begin()).out);
  return file;
}

}  // namespace tarn::cli
