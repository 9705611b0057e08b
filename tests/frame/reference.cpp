#include "tests/frame/reference.h"

#include <algorithm>
#include <cmath>

namespace tarn::test {
namespace {

template <typename PixelFunction>
ReferenceImage generate_image(int width, int height, const PixelFunction& get_pixel) {
  ReferenceImage image(width, height);
  for (int y = 0; y < height; ++y) {
    for (int x = 0; x < width; ++x) image.at(x, y) = get_pixel(x, y);
  }
  return image;
}

Colour sample_bilinear(const ReferenceImage& image, double x, double y) {
  Colour sum{};
  for (const double row : {std::floor(y), std::floor(y) + 1}) {
    for (const double column : {std::floor(x), std::floor(x) + 1}) {
      const Colour& pixel = image.at(std::clamp(static_cast<int>(column), 0, image.width - 1),
                                     std::clamp(static_cast<int>(row), 0, image.height - 1));
      for (std::size_t i = 0; i < 3; ++i) sum[i] += pixel[i] * (1 - std::abs(x - column)) * (1 - std::abs(y - row));
    }
  }
  return sum;
}

// The coefficients are as the two standards' equations are usually printed.
Colour convert_to_levels(Colour colour, const ReferenceImage& source, bool grey) {
  if (!source.yuv) return grey ? Colour{(0.299 * colour[0]) + (0.587 * colour[1]) + (0.114 * colour[2])} : colour;
  const bool limited = source.range == YuvRange::Limited;
  const double y = limited ? (colour[0] - 16) / 219 : colour[0] / 255;
  const double u = (colour[1] - 128) / (limited ? 224 : 255);
  const double v = (colour[2] - 128) / (limited ? 224 : 255);
  if (grey) {
    colour = {y};
  } else if (source.matrix == YuvMatrix::BT601) {
    colour = {y + (1.402 * v), y - (0.344136 * u) - (0.714136 * v), y + (1.772 * u)};
  } else {
    colour = {y + (1.5748 * v), y - (0.187324 * u) - (0.468124 * v), y + (1.8556 * u)};
  }
  for (double& level : colour) level = 255 * std::clamp(level, 0.0, 1.0);
  return colour;
}

ReferenceImage compute_tensor_levels(const ReferenceImage& frame, const FrameTransform& transform,
                                     const FrameToTensorInfo& info, int width, int height, bool grey) {
  const ReferenceImage image = apply_transform(frame, transform);
  int columns = width;
  int rows = height;
  if (transform.fit == Fit::Letterbox && 1.0 * image.width * height > 1.0 * image.height * width) {
    rows = std::max(1, static_cast<int>(std::round(1.0 * image.height * width / image.width)));
  } else if (transform.fit == Fit::Letterbox) {
    columns = std::max(1, static_cast<int>(std::round(1.0 * image.width * height / image.height)));
  }
  return generate_image(width, height, [&](int x, int y) {
    x -= (width - columns) / 2;
    y -= (height - rows) / 2;
    if (x < 0 || y < 0 || x >= columns || y >= rows) return Colour{info.fill[0], info.fill[1], info.fill[2]};
    Colour levels = convert_to_levels(
        sample_bilinear(image, ((x + 0.5) * image.width / columns) - 0.5, ((y + 0.5) * image.height / rows) - 0.5),
        frame, grey);
    if (!grey && info.order == ChannelOrder::BGR) std::ranges::reverse(levels);
    return levels;
  });
}

bool is_near(double element, double value, double tolerance, const TensorInfo& tensor) {
  if (is_float(tensor.type)) {
    return std::abs(element - value) <=
           tolerance + (tensor.type == DataType::F16 ? 0x1p-24 + (std::abs(value) / 1024) : 0);
  }
  // A quantized value may differ from the nearest by a twentieth of a step.
  const double lowest = tensor.type == DataType::QU8 ? 0 : -128;
  const double quantized =
      std::clamp((value / tensor.quantization.scale) + tensor.quantization.zero_point, lowest, lowest + 255);
  return std::abs(element - quantized) <= 0.55 + (tolerance / tensor.quantization.scale);
}

}  // namespace

ReferenceImage apply_transform(const ReferenceImage& image, const FrameTransform& transform) {
  const Rect crop = transform.crop.value_or(Rect{0, 0, image.width, image.height});
  ReferenceImage result =
      generate_image(crop.width, crop.height, [&](int x, int y) { return image.at(crop.x + x, crop.y + y); });
  for (int degrees = 0; (transform.rotation - degrees) % 360 != 0; degrees += 90) {
    result =
        generate_image(result.height, result.width, [&](int x, int y) { return result.at(y, result.height - 1 - x); });
  }
  if (!transform.mirror) return result;
  return generate_image(result.width, result.height, [&](int x, int y) { return result.at(result.width - 1 - x, y); });
}

testing::AssertionResult matches_reference(const TestTensor& tensor, const ReferenceImage& image,
                                           const FrameTransform& transform, const FrameToTensorInfo& info,
                                           double tolerance) {
  const Dims& shape = tensor.info().shape;
  const bool planar = tensor.info().layout == Layout::NCHW;
  const auto channels = static_cast<std::size_t>(shape[planar ? 1 : 3]);
  const auto width = static_cast<int>(shape[planar ? 3 : 2]);
  const ReferenceImage levels =
      compute_tensor_levels(image, transform, info, width, static_cast<int>(shape[planar ? 2 : 1]), channels == 1);
  const std::vector<double> elements = tensor.read();
  for (std::size_t i = 0; i < elements.size(); ++i) {
    const std::size_t pixel = planar ? i % levels.pixels.size() : i / channels;
    const std::size_t channel = planar ? i / levels.pixels.size() : i % channels;
    const double value = (levels.pixels[pixel][channel] - info.mean[channel]) * info.scale[channel];
    if (!is_near(elements[i], value, tolerance * std::abs(info.scale[channel]), tensor.info())) {
      return testing::AssertionFailure() << "channel " << channel << " of (" << pixel % width << ", " << pixel / width
                                         << ") holds " << elements[i] << " for " << value << " in "
                                         << describe(tensor.info());
    }
  }
  return tensor.unchanged_outside();
}

}  // namespace tarn::test
