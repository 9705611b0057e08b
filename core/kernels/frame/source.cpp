#include "core/kernels/frame/source.h"

#include <algorithm>

#include "core/error.h"
#include "core/tensor_validation.h"

namespace tarn {
namespace {

// With this limit, two adjacent samples fit in a 16-byte vector.
constexpr std::int64_t kMaxPixelStride = 8;

// A plane consists of rows of blocks. A block is one pixel, or the samples that two or four pixels share.
struct PlaneLayout {
  std::int64_t block_bytes = 0;
  int shift_x = 0;
  int shift_y = 0;
};

struct ComponentLayout {
  std::size_t plane = 0;
  Index offset = 0;
};

struct FormatLayout {
  std::string_view name;
  std::array<PlaneLayout, 3> planes;
  std::array<ComponentLayout, 3> components;
  bool yuv = false;
};

// The rows are in the order of PixelFormat.
constexpr std::array<FormatLayout, 9> kFormats{{
    {"Grey", {{{1}}}, {}},
    {"RGB", {{{3}}}, {{{0, 0}, {0, 1}, {0, 2}}}},
    {"BGR", {{{3}}}, {{{0, 2}, {0, 1}, {0, 0}}}},
    {"RGBA", {{{4}}}, {{{0, 0}, {0, 1}, {0, 2}}}},
    {"BGRA", {{{4}}}, {{{0, 2}, {0, 1}, {0, 0}}}},
    {"NV21", {{{1}, {2, 1, 1}}}, {{{0, 0}, {1, 1}, {1, 0}}}, true},
    {"NV12", {{{1}, {2, 1, 1}}}, {{{0, 0}, {1, 0}, {1, 1}}}, true},
    {"I420", {{{1}, {1, 1, 1}, {1, 1, 1}}}, {{{0, 0}, {1, 0}, {2, 0}}}, true},
    {"YUYV", {{{4, 1, 0}}}, {{{0, 0}, {0, 1}, {0, 3}}}, true},
}};

const FormatLayout* find_format_layout(PixelFormat format) {
  const auto index = static_cast<std::size_t>(format);
  return index < kFormats.size() ? &kFormats[index] : nullptr;
}

std::int64_t count_blocks(int pixels, int shift) { return ((pixels - 1) >> shift) + 1; }

// A plane with no memory of its own follows the previous plane, and inherits its row padding.
Plane locate_next_plane(const Plane& previous, const PlaneLayout& previous_layout, int height, Plane plane,
                        const PlaneLayout& layout) {
  const std::int64_t previous_bytes = previous.row_stride * count_blocks(height, previous_layout.shift_y);
  plane.bytes = previous.bytes.subspan(
      static_cast<std::size_t>(std::min<std::int64_t>(previous_bytes, std::ssize(previous.bytes))));
  if (plane.row_stride == 0) {
    plane.row_stride = ceil_div(previous.row_stride, std::int64_t{1} << (layout.shift_x - previous_layout.shift_x)) *
                       layout.block_bytes;
  }
  return plane;
}

std::int64_t get_block_stride(const Frame& frame, std::size_t index, const PlaneLayout& layout) {
  const std::int64_t requested = frame.planes[index].pixel_stride;
  if (frame.format == PixelFormat::YUYV) {
    if (requested != 0 && requested != 2)
      throw_invalid_argument("plane 0 has a pixel stride of {}, but YUYV's is 2", requested);
    return layout.block_bytes;
  }
  if (requested != 0 && (requested < layout.block_bytes || requested > kMaxPixelStride)) {
    throw_invalid_argument("plane {} has a pixel stride of {}, but for {} it must be from {} to {}", index, requested,
                           to_string(frame.format), layout.block_bytes, kMaxPixelStride);
  }
  return std::max(requested, layout.block_bytes);
}

// Validates the planes and resolves their defaults. The returned pixel strides are from block to block.
std::array<Plane, 3> resolve_planes(const Frame& frame, const FormatLayout& format) {
  std::array<Plane, 3> planes = frame.planes;
  for (std::size_t i = 0; i < planes.size(); ++i) {
    const PlaneLayout& layout = format.planes[i];
    Plane& plane = planes[i];
    if (layout.block_bytes == 0) {
      if (!plane.bytes.empty())
        throw_invalid_argument("{} has no plane {}; pass three planes of YUV as I420", format.name, i);
      continue;
    }
    const bool is_implicit = i > 0 && plane.bytes.empty();
    if (is_implicit) plane = locate_next_plane(planes[i - 1], format.planes[i - 1], frame.height, plane, layout);
    plane.pixel_stride = get_block_stride(frame, i, layout);
    const std::int64_t columns = count_blocks(frame.width, layout.shift_x);
    const std::int64_t row_bytes = ((columns - 1) * plane.pixel_stride) + layout.block_bytes;
    if (plane.row_stride == 0) plane.row_stride = columns * plane.pixel_stride;
    if (plane.row_stride < row_bytes || plane.row_stride > kMaxAxis) {
      throw_invalid_argument("plane {} has a row stride of {}, but for {} {} pixels it must be from {} to {}", i,
                             plane.row_stride, frame.width, format.name, row_bytes, kMaxAxis);
    }
    const std::int64_t required_bytes =
        ((count_blocks(frame.height, layout.shift_y) - 1) * plane.row_stride) + row_bytes;
    if (std::ssize(plane.bytes) < required_bytes) {
      throw_invalid_argument("plane {} has {} bytes{}, but {}x{} {} with a row stride of {} needs {}", i,
                             plane.bytes.size(), is_implicit ? " after the plane before it" : "", frame.width,
                             frame.height, format.name, plane.row_stride, required_bytes);
    }
  }
  if (frame.format == PixelFormat::I420 && planes[1].pixel_stride != planes[2].pixel_stride) {
    throw_invalid_argument("U has a pixel stride of {} and V of {}, but they must be the same", planes[1].pixel_stride,
                           planes[2].pixel_stride);
  }
  return planes;
}

ColourTransform make_grey_transform(const std::array<float, 4>& row) { return {ColourMix::ToGrey, {row, row, row}}; }

ColourTransform get_yuv_transform(const Frame& frame, Index channels) {
  check_enum_range(frame.matrix, YuvMatrix::BT709, "matrix");
  check_enum_range(frame.range, YuvRange::Full, "range");
  const bool full = frame.range == YuvRange::Full;
  const float luma = full ? 1 : 255.0F / 219;
  const float chroma = full ? 1 : 255.0F / 224;
  const auto row = [&](float u, float v) {
    return std::array{luma, u * chroma, v * chroma, (full ? 0 : -16 * luma) - (128 * chroma * (u + v))};
  };
  if (channels == 1) return make_grey_transform(row(0, 0));

  const float red = frame.matrix == YuvMatrix::BT601 ? 0.299F : 0.2126F;
  const float blue = frame.matrix == YuvMatrix::BT601 ? 0.114F : 0.0722F;
  const float green = 1 - red - blue;
  const float red_v = 2 * (1 - red);
  const float blue_u = 2 * (1 - blue);
  return {ColourMix::YuvToRgb, {row(0, red_v), row(-blue_u * blue / green, -red_v * red / green), row(blue_u, 0)}};
}

}  // namespace

std::string_view to_string(PixelFormat format) {
  const FormatLayout* layout = find_format_layout(format);
  return layout != nullptr ? layout->name : "unknown";
}

std::span<const std::byte> Component::get_bytes(const Rect& region) const {
  return {row(region.y) + ((region.x >> shift_x) * pixel_stride),
          row(region.y + region.height - 1) + (((region.x + region.width - 1) >> shift_x) * pixel_stride) + 1};
}

ColourTransform get_rgb_transform(Index channels) {
  if (channels == 1) return make_grey_transform({0.299F, 0.587F, 0.114F, 0});
  return {ColourMix::None, {{{1, 0, 0, 0}, {0, 1, 0, 0}, {0, 0, 1, 0}}}};
}

void check_frame_size(int width, int height) {
  if (std::min(width, height) < 1 || std::max(width, height) > kMaxFrameSide) {
    throw_invalid_argument("the frame is {}x{}, but each side must be from 1 to {}", width, height, kMaxFrameSide);
  }
}

HostSource make_host_source(const Frame& frame, Index channels) {
  const FormatLayout* format = find_format_layout(frame.format);
  if (format == nullptr) throw_invalid_argument("the pixel format is unknown");
  check_frame_size(frame.width, frame.height);
  const std::array<Plane, 3> planes = resolve_planes(frame, *format);

  const bool grey = frame.format == PixelFormat::Grey;
  HostSource source{
      .component_count = grey || (format->yuv && channels == 1) ? 1U : 3U,
      .colours = format->yuv ? get_yuv_transform(frame, channels) : get_rgb_transform(grey ? 3 : channels)};
  for (std::size_t i = 0; i < source.components.size(); ++i) {
    const auto [index, offset] = format->components[i < source.component_count ? i : 0];
    Component& component = source.components[i];
    component = {.first = std::as_bytes(planes[index].bytes).data() + offset,
                 .row_stride = static_cast<Index>(planes[index].row_stride),
                 .pixel_stride = static_cast<Index>(planes[index].pixel_stride),
                 .shift_x = format->planes[index].shift_x,
                 .shift_y = format->planes[index].shift_y};
    // Each YUYV block holds two Y samples.
    if (frame.format == PixelFormat::YUYV && offset == 0) {
      component.pixel_stride = 2;
      component.shift_x = 0;
    }
    component.row_bytes = (((frame.width - 1) >> component.shift_x) * component.pixel_stride) + 1;
  }
  return source;
}

}  // namespace tarn
