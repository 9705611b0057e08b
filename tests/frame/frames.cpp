#include "tests/frame/frames.h"

#include <algorithm>
#include <cmath>
#include <string_view>

namespace tarn::test {
namespace {

// Returns a letter for each byte of each plane's blocks. Y is also a grey level, and y is the second pixel's luma.
std::vector<std::string_view> get_block_patterns(PixelFormat format) {
  const std::array<std::vector<std::string_view>, 9> patterns{
      {{"Y"}, {"RGB"}, {"BGR"}, {"RGBA"}, {"BGRA"}, {"Y", "VU"}, {"Y", "UV"}, {"Y", "U", "V"}, {"YUyV"}}};
  return patterns[static_cast<std::size_t>(format)];
}

struct PlaneLayout {
  std::string_view pattern;
  int block_width = 1;
  int block_height = 1;
  std::int64_t block_stride = 0;
  std::int64_t row_stride = 0;
  std::int64_t rows = 0;
  std::int64_t bytes = 0;
  const std::uint8_t* first = nullptr;
};

std::vector<PlaneLayout> make_plane_layouts(RandomGenerator& random, const Frame& frame, Packing packing) {
  std::vector<PlaneLayout> planes;
  for (const std::string_view block : get_block_patterns(frame.format)) {
    const bool chroma = !planes.empty();
    const bool yuyv = frame.format == PixelFormat::YUYV;
    PlaneLayout plane{block, chroma || yuyv ? 2 : 1, chroma ? 2 : 1, std::ssize(block)};
    if (packing == Packing::Separate && !yuyv && random.chance(0.4))
      plane.block_stride = random.integer(std::ssize(block), 8);
    if (packing == Packing::Android && chroma) plane.block_stride = 2;
    if (block == "V") plane.block_stride = planes[1].block_stride;

    const std::int64_t columns = (frame.width + plane.block_width - 1) / plane.block_width;
    plane.row_stride = (columns * plane.block_stride) + (packing == Packing::Dense ? 0 : random.integer(0, 70));
    if (packing == Packing::Padded && chroma) plane.row_stride = (planes[0].row_stride + 1) / 2 * std::ssize(block);
    if (packing == Packing::Android && block == "V") plane.row_stride = planes[1].row_stride;
    plane.rows = (frame.height + plane.block_height - 1) / plane.block_height;
    plane.bytes = ((plane.rows - 1) * plane.row_stride) + ((columns - 1) * plane.block_stride) + std::ssize(block);
    planes.push_back(plane);
  }
  return planes;
}

void read_plane(const PlaneLayout& plane, ReferenceImage& image) {
  for (int y = 0; y < image.height; ++y) {
    for (int x = 0; x < image.width; ++x) {
      const std::uint8_t* block =
          plane.first + (y / plane.block_height * plane.row_stride) + (x / plane.block_width * plane.block_stride);
      for (const char letter : plane.pattern) {
        const double value = *block++;
        const std::size_t index = std::string_view("RGBYUV").find(letter);
        if (index != std::string_view::npos) image.at(x, y)[index % 3] = value;
        if (letter == 'y' && x % 2 == 1) image.at(x, y)[0] = value;
        if (letter == 'Y' && !image.yuv) image.at(x, y).fill(value);
      }
    }
  }
}

}  // namespace

TestFrame::TestFrame(RandomGenerator& random, PixelFormat format, int width, int height, Packing packing, Guard guard)
    : frame_{.format = format,
             .width = width,
             .height = height,
             .matrix = random.pick({YuvMatrix::BT601, YuvMatrix::BT709}),
             .range = random.pick({YuvRange::Limited, YuvRange::Full})},
      image_(width, height) {
  const auto allocate_noise = [&](std::int64_t count) {
    const std::span<std::byte> bytes = blocks_.emplace_back(count, guard).bytes();
    std::ranges::generate(bytes, [&] { return static_cast<std::byte>(random.bits()); });
    blocks_.back().make_read_only();
    return std::span(reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size());
  };
  std::vector<PlaneLayout> planes = make_plane_layouts(random, frame_, packing);
  if (packing == Packing::Dense || packing == Packing::Padded) {
    std::int64_t total = planes.back().bytes;
    for (std::size_t i = 0; i + 1 < planes.size(); ++i) total += planes[i].rows * planes[i].row_stride;
    frame_.planes[0] = {allocate_noise(total), packing == Packing::Dense ? 0 : planes[0].row_stride};
    for (std::size_t i = 0; i < planes.size(); ++i) {
      planes[i].first = i == 0 ? frame_.planes[0].bytes.data()
                               : planes[i - 1].first + (planes[i - 1].rows * planes[i - 1].row_stride);
    }
  } else {
    for (std::size_t i = 0; i < planes.size(); ++i) {
      frame_.planes[i] = {allocate_noise(planes[i].bytes), planes[i].row_stride,
                          format == PixelFormat::YUYV ? 2 : planes[i].block_stride};
    }
    if (packing == Packing::Android) {
      const auto both = allocate_noise(planes[1].bytes + 1);
      const std::size_t u = random.bits() % 2;
      frame_.planes[1].bytes = both.subspan(u, both.size() - 1);
      frame_.planes[2].bytes = both.subspan(1 - u, both.size() - 1);
    }
    for (std::size_t i = 0; i < planes.size(); ++i) planes[i].first = frame_.planes[i].bytes.data();
  }
  image_.yuv = format >= PixelFormat::NV21;
  image_.matrix = frame_.matrix;
  image_.range = frame_.range;
  for (const PlaneLayout& plane : planes) read_plane(plane, image_);
}

FrameTransform random_transform(RandomGenerator& random, int width, int height) {
  FrameTransform transform{.rotation = 90 * static_cast<int>(random.integer(-4, 7)),
                           .mirror = random.chance(0.5),
                           .fit = random.pick({Fit::Stretch, Fit::Letterbox})};
  if (random.chance(0.5)) {
    Rect crop{.width = static_cast<int>(random.integer(1, width)),
              .height = static_cast<int>(random.integer(1, height))};
    crop.x = static_cast<int>(random.integer(0, width - crop.width));
    crop.y = static_cast<int>(random.integer(0, height - crop.height));
    transform.crop = crop;
  }
  return transform;
}

FrameToTensorInfo random_conversion(RandomGenerator& random) {
  FrameToTensorInfo info{.order = random.pick({ChannelOrder::RGB, ChannelOrder::BGR})};
  const double scale = random.pick({1.0, 1 / 58.0, 1 / 255.0, -0.5});
  for (std::size_t i = 0; i < 3; ++i) {
    info.mean[i] = static_cast<float>(random.uniform(90, 140));
    info.scale[i] = static_cast<float>(scale * random.uniform(0.8, 1.2));
    info.fill[i] = static_cast<float>(random.uniform(0, 255));
  }
  return info;
}

TensorInfo random_output(RandomGenerator& random, const FrameToTensorInfo& info, std::int64_t width,
                         std::int64_t height) {
  const std::int64_t channels = random.pick({1, 3, 3, 3});
  TensorInfo output{.type = random.pick({DataType::F32, DataType::F16, DataType::QU8, DataType::QS8}),
                    .layout = random.pick({Layout::NCHW, Layout::NHWC})};
  output.shape = output.layout == Layout::NCHW ? Dims{1, channels, height, width} : Dims{1, height, width, channels};
  if (!is_float(output.type)) {
    output.quantization = {
        std::abs(info.scale[0]) * random.pick({1.0F, 0.7F, 3.0F, 0.15F}),
        static_cast<std::int32_t>(random.integer(100, 150)) - (output.type == DataType::QS8 ? 128 : 0)};
  }
  return random.chance(0.4) ? random_placement(random, output) : output;
}

}  // namespace tarn::test
