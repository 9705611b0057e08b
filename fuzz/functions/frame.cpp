#include <algorithm>
#include <cmath>

#include "fuzz/functions/entry_points.h"
#include "tests/frame/frames.h"
#include "tests/operators/case_runner.h"
#include "tests/support/acceptance.h"

namespace tarn::test {
namespace {

// Returns whether `frame` may now misdescribe its memory. Any result is then allowed, but no out-of-bounds access.
bool corrupt_frame(CaseGenerator& generator, Frame& frame) {
  if (!generator.should_corrupt() && !generator.draw_one_in(8)) return false;
  for (int* dimension : {&frame.width, &frame.height}) {
    if (generator.draw_one_in(3)) *dimension = generator.draw_int(1, *dimension + 2);
  }
  if (generator.draw_one_in(3)) frame.format = generator.draw_enum(PixelFormat::YUYV);
  frame.matrix = generator.draw_enum(YuvMatrix::BT709);
  frame.range = generator.draw_enum(YuvRange::Full);
  for (Plane& plane : frame.planes) {
    if (generator.draw_one_in(4)) plane.row_stride = generator.draw_integer(0, plane.row_stride + 2);
    if (generator.draw_one_in(4)) plane.pixel_stride = generator.draw_integer(0, 9);
    if (generator.draw_one_in(4)) plane.bytes = plane.bytes.last(generator.draw_index(plane.bytes.size() + 1));
  }
  return true;
}

// The reference's tolerance is in levels, which extreme means and scales would swamp or overflow.
bool is_moderate(const FrameToTensorInfo& info) {
  const auto is_pixel_value = [](float value) { return std::abs(value) <= 255; };
  return std::ranges::all_of(info.mean, is_pixel_value) && std::ranges::all_of(info.fill, is_pixel_value) &&
         std::ranges::all_of(info.scale, [](float scale) { return std::abs(scale) <= 2 && std::abs(scale) > 1e-7; });
}

}  // namespace

std::string fuzz_frame_to_tensor(CaseGenerator& generator, const Context& context) {
  FrameToTensorInfo info{.order = generator.draw_enum(ChannelOrder::BGR), .upload_bytes = generator.draw_index(4096)};
  for (std::size_t i = 0; i < 3; ++i) {
    info.mean.at(i) = generator.draw_float(0, 255);
    info.scale.at(i) = generator.draw_float(-1, 1.1F);
    info.fill.at(i) = generator.draw_float(0, 255);
  }
  const Dims plane{generator.draw_size(60), generator.draw_size(160)};
  const std::int64_t channels = generator.draw_one_in(4) ? generator.draw_size(1) : 3;
  TensorInfo output{{1, channels, plane[0], plane[1]},
                    generator.draw_enum(DataType::QS8),
                    Layout::NCHW,
                    generator.draw_quantization()};
  if (generator.draw_one_in(2))
    output = {{1, plane[0], plane[1], channels}, output.type, Layout::NHWC, output.quantization};
  output = generator.draw_placement(output);
  FrameToTensor function;
  const bool is_valid = is_accepted(FrameToTensor::validate(output, info, context));
  check_condition(is_accepted(function.configure(Tensor(context, output), info)) == is_valid,
                  "validate() and configure() disagree");
  if (!is_valid || output.bytes() > 1 << 18) return function.describe();

  const PixelFormat format = kPixelFormats.at(generator.draw_index(kPixelFormats.size()));
  const auto packing = static_cast<Packing>(generator.draw_index(format == PixelFormat::I420 ? 4 : 3));
  const auto width = static_cast<int>(std::clamp<std::int64_t>(generator.draw_size(400), 1, 65535));
  const auto height = static_cast<int>(std::clamp<std::int64_t>(generator.draw_size(60), 1, 65535 / width));
  const TestFrame pixels(generator.random(), format, width, height, packing,
                         generator.draw_one_in(4) ? Guard::Front : Guard::Back);
  Frame frame = pixels.frame();
  const bool is_corrupt = corrupt_frame(generator, frame);
  FrameTransform transform = random_transform(generator.random(), width, height);
  if (generator.should_corrupt())
    transform = {Rect{generator.draw_int(0, 2), generator.draw_int(0, 2), generator.draw_int(1, width),
                      generator.draw_int(1, height)},
                 generator.draw_int(0, 0), false, generator.draw_enum(Fit::Letterbox)};

  const TestTensor tensor(context, output);
  require(function.configure(tensor.tensor(), info));
  if (!is_accepted(function.set_frame(frame, transform).status())) return function.describe();
  require(function.run());
  const testing::AssertionResult is_correct = is_corrupt || !is_moderate(info)
                                                  ? tensor.unchanged_outside()
                                                  : matches_reference(tensor, pixels.image(), transform, info, 0.125);
  check_condition(is_correct, is_correct.message());
  return function.describe() + std::string(to_string(frame.format));
}

}  // namespace tarn::test
