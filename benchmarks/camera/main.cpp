// Times FrameToTensor beside the same steps in OpenCV, on one thread. docs/camera.md has the method.

#include <algorithm>
#include <chrono>
#include <cmath>
#include <functional>
#include <iostream>
#include <opencv2/imgproc.hpp>
#include <vector>

#include "benchmarks/common/status.h"
#include "core/error.h"
#include "tarn/frame.h"

namespace tarn::bench {
namespace {

enum class Output : std::uint8_t { PlanarFloats, InterleavedFloats, InterleavedQu8 };

struct Case {
  PixelFormat format;
  cv::Size from;
  cv::Size to;
  Output output = Output::PlanarFloats;
  int rotation = 0;
  Fit fit = Fit::Stretch;
};

// The same for every channel, which OpenCV does fastest.
constexpr float kMean = 127.5F;
constexpr float kScale = 1 / 127.5F;

std::vector<Case> cases() {
  using enum PixelFormat;
  const cv::Size hd(1920, 1080);
  const cv::Size vga(640, 480);
  const cv::Size small(224, 224);
  return {{NV21, hd, small},
          {NV21, hd, small, Output::InterleavedFloats},
          {NV21, hd, small, Output::InterleavedQu8},
          {NV21, hd, small, Output::PlanarFloats, 90},
          {NV21, hd, small, Output::InterleavedQu8, 270},
          {NV21, hd, {640, 640}, Output::PlanarFloats, 0, Fit::Letterbox},
          {NV21, {3840, 2160}, small},
          {NV12, vga, {320, 320}, Output::InterleavedQu8, 90},
          {NV21, {320, 240}, {512, 512}},
          {I420, hd, small},
          {YUYV, vga, small},
          {RGB, hd, small},
          {RGB, hd, small, Output::InterleavedQu8},
          {RGB, {1280, 720}, {640, 360}, Output::InterleavedQu8},
          {RGB, {160, 120}, {512, 512}, Output::InterleavedFloats},
          {RGB, small, small},
          {RGBA, hd, small, Output::InterleavedFloats, 180},
          {Grey, vga, small}};
}

std::string get_case_name(const Case& test_case) {
  constexpr std::array kOutputs{"NCHW F32", "NHWC F32", "NHWC QU8"};
  return tarn::format("{} {}×{} → {}×{} {}{}{}", to_string(test_case.format), test_case.from.width,
                      test_case.from.height, test_case.to.width, test_case.to.height,
                      kOutputs[static_cast<std::size_t>(test_case.output)],
                      test_case.rotation == 0 ? "" : tarn::format(", {}°", test_case.rotation),
                      test_case.fit == Fit::Letterbox ? ", letterbox" : "");
}

bool is_420(PixelFormat format) { return format >= PixelFormat::NV21 && format <= PixelFormat::I420; }

// Noise over slow waves of colour. No YUV pixel is out of gamut, where the order of clamping and resizing would show.
cv::Mat make_frame(const Case& test_case) {
  const auto noise = [&](int channels, int low, int high) {
    cv::Mat samples(test_case.from, CV_8UC(channels));
    cv::randu(samples, cv::Scalar::all(low), cv::Scalar::all(high));
    return samples;
  };
  if (test_case.format == PixelFormat::Grey) return noise(1, 0, 256);
  if (test_case.format == PixelFormat::RGB) return noise(3, 0, 256);
  if (test_case.format == PixelFormat::RGBA) return noise(4, 0, 256);

  const auto wave = [&](int x, int y, int which) {
    return static_cast<std::uint8_t>(
        128 + (25 * std::sin((9.0 * x / test_case.from.width) + (7.0 * y / test_case.from.height) + (2 * which))));
  };
  cv::Mat frame = noise(test_case.format == PixelFormat::YUYV ? 2 : 1, 70, 180);
  const auto [width, height] = test_case.from;
  if (is_420(test_case.format)) frame.resize(static_cast<std::size_t>(height) * 3 / 2);
  for (int y = 0; y < height; ++y) {
    for (int x = 0; x < width; ++x) {
      const int planar = ((x % 2 * height / 2) + (y / 2)) * width / 2;
      const int offset = test_case.format == PixelFormat::YUYV   ? (2 * ((y * width) + x)) + 1
                         : test_case.format == PixelFormat::I420 ? (width * height) + planar + (x / 2)
                                                                 : ((height + (y / 2)) * width) + x;
      frame.data[offset] = wave(x, y, x % 2);
    }
  }
  return frame;
}

// It keeps its buffers, so that nothing is allocated after the first run.
class OpenCvVariant {
 public:
  // With `resize_first`, the frame's planes are resized and then converted. For 4:2:0 that halves the tensor's chroma.
  OpenCvVariant(const Case& test_case, cv::Mat frame, const Rect& content, bool resize_first)
      : case_(test_case),
        frame_(std::move(frame)),
        content_(content.x, content.y, content.width, content.height),
        resize_first_(resize_first),
        canvas_(test_case.to, CV_8UC3, cv::Scalar::all(0)),
        floats_(3 * test_case.to.height, test_case.to.width, CV_32F) {}

  void run() {
    cv::Mat upright = canvas_(content_);
    cv::Mat& resized = case_.rotation == 0 ? upright : resized_;
    const cv::Size size = case_.rotation % 180 == 0 ? content_.size() : cv::Size(content_.height, content_.width);
    if (case_.format == PixelFormat::RGB && size == case_.from && case_.rotation == 0) {
      canvas_ = frame_;
    } else if (case_.format == PixelFormat::RGB) {
      cv::resize(frame_, resized, size);
    } else if (resize_first_) {
      resize_planes(size);
      cv::cvtColor(between_, resized, conversion());
    } else {
      cv::cvtColor(frame_, between_, conversion());
      cv::resize(between_, resized, size);
    }
    if (case_.rotation != 0) cv::rotate(resized, upright, (case_.rotation / 90) - 1);
    normalize_pixels();
  }

  [[nodiscard]] cv::Mat result() const { return case_.output == Output::InterleavedQu8 ? canvas_ : floats_; }

 private:
  [[nodiscard]] int conversion() const {
    constexpr std::array kByFormat{cv::COLOR_GRAY2RGB,     cv::COLOR_COLORCVT_MAX, cv::COLOR_BGR2RGB,
                                   cv::COLOR_RGBA2RGB,     cv::COLOR_BGRA2RGB,     cv::COLOR_YUV2RGB_NV21,
                                   cv::COLOR_YUV2RGB_NV12, cv::COLOR_YUV2RGB_I420, cv::COLOR_YUV2RGB_YUYV};
    return kByFormat[static_cast<std::size_t>(case_.format)];
  }

  void resize_planes(cv::Size size) {
    if (!is_420(case_.format)) return cv::resize(frame_, between_, size);
    between_.create(size.height * 3 / 2, size.width, CV_8U);
    const auto resize_plane = [&](int quarters_before, int shrink, int channels) {
      const auto plane = [&](const cv::Mat& whole, cv::Size luma) {
        return cv::Mat(luma / shrink, CV_8UC(channels), whole.data + (quarters_before * luma.area() / 4));
      };
      cv::resize(plane(frame_, case_.from), plane(between_, size), size / shrink);
    };
    resize_plane(0, 1, 1);
    resize_plane(4, 2, case_.format == PixelFormat::I420 ? 1 : 2);
    if (case_.format == PixelFormat::I420) resize_plane(5, 2, 1);
  }

  void normalize_pixels() {
    if (case_.output == Output::InterleavedFloats) canvas_.convertTo(floats_, CV_32F, kScale, -kMean * kScale);
    if (case_.output != Output::PlanarFloats) return;
    cv::split(canvas_, planes_.data());
    for (int i = 0; i < 3; ++i) {
      planes_[i].convertTo(floats_.rowRange(i * case_.to.height, (i + 1) * case_.to.height), CV_32F, kScale,
                           -kMean * kScale);
    }
  }

  Case case_;
  cv::Mat frame_;
  cv::Rect content_;
  bool resize_first_;
  cv::Mat between_, resized_, canvas_, floats_;
  std::array<cv::Mat, 3> planes_;
};

// Returns the median microseconds of each implementation. Rounds are interleaved, and run with warm caches.
std::vector<double> time_interleaved(const std::vector<std::function<void()>>& implementations) {
  constexpr std::size_t kRounds = 21;
  constexpr int kCalls = 4;
  std::vector<std::array<double, kRounds>> samples(implementations.size());
  for (std::size_t round = 0; round < kRounds; ++round) {
    for (std::size_t i = 0; i < implementations.size(); ++i) {
      implementations[i]();
      const auto start = std::chrono::steady_clock::now();
      for (int call = 0; call < kCalls; ++call) implementations[i]();
      samples[i][round] =
          std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count() / kCalls;
    }
  }
  std::vector<double> medians;
  for (auto& each : samples) {
    std::ranges::sort(each);
    medians.push_back(each[kRounds / 2]);
  }
  return medians;
}

void print_case(const Case& test_case, const Context& context) {
  const cv::Mat pixels = make_frame(test_case);
  const Frame frame{test_case.format,
                    test_case.from.width,
                    test_case.from.height,
                    {{{{pixels.data, pixels.total() * pixels.elemSize()}}}}};
  const bool is_quantized = test_case.output == Output::InterleavedQu8;
  const bool planar = test_case.output == Output::PlanarFloats;
  const Tensor tensor(context, {.shape = planar ? Dims{1, 3, test_case.to.height, test_case.to.width}
                                                : Dims{1, test_case.to.height, test_case.to.width, 3},
                                .type = is_quantized ? DataType::QU8 : DataType::F32,
                                .layout = planar ? Layout::NCHW : Layout::NHWC});
  const cv::Mat own(1, 3 * test_case.to.area(), is_quantized ? CV_8U : CV_32F);
  throw_if_failed(tensor.import_memory(std::as_writable_bytes(std::span(own.data, tensor.info().bytes()))));
  FrameToTensor function;
  const FrameToTensorInfo normalized{.mean = {kMean, kMean, kMean}, .scale = {kScale, kScale, kScale}};
  throw_if_failed(function.configure(tensor, is_quantized ? FrameToTensorInfo{} : normalized));
  Rect content;
  std::vector<std::function<void()>> implementations{[&] {
    content = value_or_throw(function.set_frame(frame, {.rotation = test_case.rotation, .fit = test_case.fit})).content;
    throw_if_failed(function.run());
  }};
  implementations[0]();

  std::vector<OpenCvVariant> variants{{test_case, pixels, content, false}};
  if (test_case.format != PixelFormat::RGB && test_case.format != PixelFormat::YUYV)
    variants.emplace_back(test_case, pixels, content, true);
  std::vector<double> differences;
  for (OpenCvVariant& variant : variants) {
    variant.run();
    const double difference = cv::norm(own, variant.result().reshape(1, 1), cv::NORM_INF) / (is_quantized ? 1 : kScale);
    if (difference > (differences.empty() ? 2 : 6))
      throw_invalid_argument("{}: OpenCV differs by {} levels", get_case_name(test_case), difference);
    differences.push_back(difference);
    implementations.emplace_back([&variant] { variant.run(); });
  }
  const std::vector<double> times = time_interleaved(implementations);
  std::cout << tarn::format("| {} | {:.0f} | {:.0f} | {} | {:.1f} | {:.1f} |\n", get_case_name(test_case), times[0],
                            times[1], times.size() > 2 ? tarn::format("{:.0f}", times[2]) : "",
                            std::min(times[1], times.back()) / times[0], differences[0]);
}

}  // namespace
}  // namespace tarn::bench

int main() try {
  cv::setNumThreads(1);
  const tarn::Context context = tarn::value_or_throw(tarn::Context::create({.threads = 1}));
  std::cout << "Microseconds on one thread, beside OpenCV " CV_VERSION
               ".\n\n"
               "| Case | Tarn | OpenCV, converting first | OpenCV, resizing first | Best OpenCV/Tarn | Difference |\n"
               "|---|---|---|---|---|---|\n";
  for (const auto& test_case : tarn::bench::cases()) tarn::bench::print_case(test_case, context);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
