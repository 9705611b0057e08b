// The scatter kernel accepts any indices. Each thread owns a band of an output image and visits the inputs in order, so
// the last value of a repeated index wins for any thread count. One of two passes may precede it:
// - Most unpooling reverses 2x2 windows at stride 2, so each index is in its own tile. The tiles pass speculates on
// that and writes full vectors. The scatter then redoes only the images where the speculation failed.
// - Otherwise, if threads share an image, a pass records the bounds of each chunk of indices, so that a band can skip
// the chunks that miss it.

#include <algorithm>
#include <cstring>
#include <functional>

#include "core/data_type.h"
#include "core/kernels/max_unpooling/max_unpooling.h"
#include "core/kernels/max_unpooling/microkernels.h"
#include "core/kernels/tensor_shift/strided_copy.h"
#include "core/kernels/tensor_shift/tensor_shift.h"
#include "core/tensor_layout.h"

namespace tarn {
namespace {

constexpr Index kIndexBytes = sizeof(std::int32_t);
constexpr std::byte kNeedsScatter{1};

enum class FirstPass { None, Tiles, Bounds };

// Describes contiguous tensors as images with `lanes` channels. In NCHW, each plane is an image with one lane.
struct ImageLayout {
  Index count;
  Index lanes;
  Index input_pixels;
  Index output_pixels;
  Index chunk_pixels;
  Index input_rows;
  Index element_bytes;
  // The bits of an element whose value is 0.
  std::uint32_t zero;

  [[nodiscard]] Index chunks() const { return ceil_div(input_pixels, chunk_pixels); }
  [[nodiscard]] Index get_chunk_pixels(Index chunk) const {
    return std::min(chunk_pixels, input_pixels - (chunk * chunk_pixels));
  }
  [[nodiscard]] Index get_chunk_offset(Index image, Index chunk) const {
    return ((image * input_pixels) + (chunk * chunk_pixels)) * lanes;
  }
  [[nodiscard]] double input_elements() const { return static_cast<double>(count * input_pixels * lanes); }
};

ImageLayout make_image_layout(const TensorInfo& input, const TensorInfo& output) {
  constexpr Index kChunkElements = 1024;
  const auto batch = static_cast<Index>(input.shape[0]);
  const auto channels = static_cast<Index>(input.shape[channel_axis(input)]);
  const Index lanes = input.layout == Layout::NHWC ? channels : 1;
  return {.count = batch * channels / lanes,
          .lanes = lanes,
          .input_pixels = static_cast<Index>(spatial_shape(input).elements()),
          .output_pixels = static_cast<Index>(spatial_shape(output).elements()),
          .chunk_pixels = ceil_div(kChunkElements, lanes),
          .input_rows = static_cast<Index>(spatial_shape(input)[0]),
          .element_bytes = static_cast<Index>(element_size(input.type)),
          .zero = static_cast<std::uint32_t>(encode_element(input, 0))};
}

// A work item is an input row. The second output flags the rows whose image the scatter must redo.
class TileKernel final : public CpuKernel {
 public:
  TileKernel(const ImageLayout& images, const UnpoolingMicrokernels& kernels) : images_(images), kernels_(kernels) {}

  [[nodiscard]] WorkRange get_work_range() const override {
    return {
        .item_count = images_.count * images_.input_rows,
        .item_bytes = 4 * images_.input_pixels / images_.input_rows * images_.lanes * images_.element_bytes,
        .estimated_cost = images_.input_elements() * static_cast<double>((5 * images_.element_bytes) + kIndexBytes)};
  }

  void run(const CpuArguments& arguments, Index begin, Index end, std::byte* /*scratch*/) const noexcept override {
    const Index pixels = images_.input_pixels / images_.input_rows;
    Index item = begin;
    while (item < end) {
      const Index row = item % images_.input_rows;
      const Index count = std::min(images_.input_rows - row, end - item);
      const Index element = item * pixels * images_.lanes;
      if (!kernels_.fill_tiles({.values = arguments.inputs[0] + (element * images_.element_bytes),
                                .indices = arguments.inputs[1] + (element * kIndexBytes),
                                .output = arguments.outputs[0] + (4 * element * images_.element_bytes),
                                .row_count = count,
                                .row_pixels = pixels,
                                .lanes = images_.lanes,
                                .first_index = static_cast<std::uint32_t>(4 * row * pixels),
                                .zero = images_.zero})) {
        break;
      }
      item += count;
    }
    // After one index outside its tile, more are likely, so the remaining rows are left to the scatter.
    std::fill(arguments.outputs[1] + begin, arguments.outputs[1] + item, std::byte{0});
    std::fill(arguments.outputs[1] + item, arguments.outputs[1] + end, kNeedsScatter);
  }

 private:
  ImageLayout images_;

  UnpoolingMicrokernels kernels_;
};

class IndexBoundsKernel final : public CpuKernel {
 public:
  IndexBoundsKernel(const ImageLayout& images, const UnpoolingMicrokernels& kernels)
      : images_(images), kernels_(kernels) {}

  [[nodiscard]] WorkRange get_work_range() const override {
    return {.item_count = images_.count * images_.chunks(),
            .item_bytes = sizeof(IndexBounds),
            .estimated_cost = images_.input_elements() * kIndexBytes};
  }

  void run(const CpuArguments& arguments, Index begin, Index end, std::byte* /*scratch*/) const noexcept override {
    auto* ranges = reinterpret_cast<IndexBounds*>(arguments.outputs[0]);
    for (Index item = begin; item < end; ++item) {
      const Index chunk = item % images_.chunks();
      ranges[item] = kernels_.find_index_bounds(
          arguments.inputs[0] + (images_.get_chunk_offset(item / images_.chunks(), chunk) * kIndexBytes),
          images_.get_chunk_pixels(chunk) * images_.lanes);
    }
  }

 private:
  ImageLayout images_;
  UnpoolingMicrokernels kernels_;
};

// A range of an output image's pixels. They are cleared just ahead of the scatter, so each cache line is fetched once.
template <typename Element>
class OutputBand {
 public:
  OutputBand(Element* image, Index first, Index pixels, Index lanes, Element zero)
      : data_(image + (first * lanes)),
        first_(static_cast<std::uint32_t>(first)),
        pixels_(static_cast<std::uint32_t>(pixels)),
        lanes_(lanes),
        zero_(zero) {}

  void scatter(const Element* values, const std::int32_t* indices, Index pixels) {
    if (lanes_ == 1) {
      scatter_elements<true>(values, indices, pixels);
      return;
    }
    for (Index i = 0; i < pixels * lanes_; i += lanes_) scatter_elements<false>(values + i, indices + i, lanes_);
  }

  void finish() { clear_up_to(pixels_); }

 private:
  template <bool kOneLane>
  void scatter_elements(const Element* values, const std::int32_t* indices, Index count) {
    // These are local copies, because a byte store could alias the members.
    Element* const elements = data_;
    const Index lanes = lanes_;
    const std::uint32_t first = first_;
    std::uint32_t cleared = cleared_;
#pragma GCC unroll 4
    for (Index i = 0; i < count; ++i) {
      // An index before the band wraps around to one after it.
      const std::uint32_t pixel = static_cast<std::uint32_t>(indices[i]) - first;
      if (pixel >= cleared) [[unlikely]] {
        if (pixel >= pixels_) continue;
        cleared = clear_past(pixel);
      }
      elements[kOneLane ? pixel : (pixel * lanes) + i] = values[i];
    }
  }

  [[gnu::noinline]] std::uint32_t clear_past(std::uint32_t pixel) {
    constexpr Index kElementsAhead = 8192 / sizeof(Element);
    clear_up_to(std::min(pixels_, pixel + 1 + static_cast<std::uint32_t>(kElementsAhead / lanes_)));
    return cleared_;
  }

  void clear_up_to(std::uint32_t pixel) {
    Element* start = data_ + (cleared_ * lanes_);
    const std::size_t count = (pixel - cleared_) * static_cast<std::size_t>(lanes_);
    if (sizeof(Element) == 1 || zero_ == 0) {
      std::memset(start, static_cast<int>(zero_), count * sizeof(Element));
    } else {
      std::fill_n(start, count, zero_);
    }
    cleared_ = pixel;
  }

  Element* data_;
  std::uint32_t first_;
  std::uint32_t pixels_;
  std::uint32_t cleared_ = 0;
  Index lanes_;
  Element zero_;
};

// A work item is an output pixel. The inputs are the values, the indices and the first pass's results.
template <typename Element>
class ScatterKernel final : public CpuKernel {
 public:
  ScatterKernel(const ImageLayout& images, FirstPass first_pass) : images_(images), first_pass_(first_pass) {}

  [[nodiscard]] WorkRange get_work_range() const override {
    const Index item_count = images_.count * images_.output_pixels;
    const Index item_bytes = images_.lanes * Index{sizeof(Element)};
    // Scattering one element costs about as much as copying a vector.
    return {.item_count = item_count,
            .step = first_pass_ == FirstPass::Bounds ? 1 : images_.output_pixels,
            .item_bytes = item_bytes,
            .estimated_cost = static_cast<double>(item_count * item_bytes) + (images_.input_elements() * 32)};
  }

  void run(const CpuArguments& arguments, Index begin, Index end, std::byte* /*scratch*/) const noexcept override {
    const auto* values = reinterpret_cast<const Element*>(arguments.inputs[0]);
    const auto* indices = reinterpret_cast<const std::int32_t*>(arguments.inputs[1]);
    const auto* ranges = reinterpret_cast<const IndexBounds*>(arguments.inputs[2]);
    auto* output = reinterpret_cast<Element*>(arguments.outputs[0]);
    const Index pixels = images_.output_pixels;
    const Index chunks = images_.chunks();
    for (Index image = begin / pixels; image * pixels < end; ++image) {
      if (first_pass_ == FirstPass::Tiles &&
          std::memchr(arguments.inputs[2] + (image * images_.input_rows), std::to_integer<int>(kNeedsScatter),
                      images_.input_rows) == nullptr) {
        continue;
      }
      const Index first = std::max<Index>(begin - (image * pixels), 0);
      const Index last = std::min(end - (image * pixels), pixels) - 1;
      OutputBand<Element> band(output + (image * pixels * images_.lanes), first, last + 1 - first, images_.lanes,
                               static_cast<Element>(images_.zero));
      for (Index chunk = 0; chunk < chunks; ++chunk) {
        if (first_pass_ == FirstPass::Bounds) {
          const IndexBounds& range = ranges[(image * chunks) + chunk];
          if (range.highest < first || range.lowest > last) continue;
        }
        const Index element = images_.get_chunk_offset(image, chunk);
        band.scatter(values + element, indices + element, images_.get_chunk_pixels(chunk));
      }
      band.finish();
    }
  }

 private:
  ImageLayout images_;

  FirstPass first_pass_;
};

FirstPass choose_first_pass(const ImageLayout& images, const TensorInfo& input, const TensorInfo& output,
                            const UnpoolingInfo& info, int threads) {
  const Dims plane = spatial_shape(input);
  const bool is_2x2 = info.size == Dims{2, 2} && info.stride == info.size &&
                      std::ranges::all_of(info.padding.begin, std::logical_not()) &&
                      spatial_shape(output) == Dims{2 * plane[0], 2 * plane[1]};
  // With shorter runs, vectors would be mostly empty.
  constexpr Index kMinRunLength = 7;
  if (is_2x2 && (images.lanes == 1 ? plane[1] : images.lanes) >= kMinRunLength) return FirstPass::Tiles;

  constexpr Index kImagesPerThread = 4;
  constexpr Index kMinChunks = 16;
  const bool are_images_shared =
      threads > 1 && images.count < kImagesPerThread * threads && images.chunks() >= kMinChunks;
  return are_images_shared ? FirstPass::Bounds : FirstPass::None;
}

Operand make_contiguous(const Operand& operand, Plan& plan) {
  if (is_contiguous(operand.info)) return operand;
  const Operand copy = plan.temporary(dense(operand.info));
  plan_tensor_shift(operand, copy, plan);
  return copy;
}

}  // namespace

void op::MaxUnpooling::plan_cpu(const Operands& operands, Plan& plan) const {
  const Operand& input = operands.inputs[0];
  const Operand& indices = operands.inputs[1];
  const Operand& output = operands.outputs[0];
  const ImageLayout images = make_image_layout(input.info, output.info);

  const UnpoolingMicrokernels kernels = dispatch_isa(
      plan.target().isa, [&]<Isa kIsa>() { return get_unpooling_microkernels<kIsa>(images.element_bytes); });
  std::vector<Operand> inputs{make_contiguous(input, plan), make_contiguous(indices, plan)};
  const bool is_output_contiguous = is_contiguous(output.info);
  const Operand result = is_output_contiguous ? output : plan.temporary(dense(output.info));

  const FirstPass first_pass = choose_first_pass(images, input.info, output.info, info, plan.target().threads);
  if (first_pass == FirstPass::Tiles) {
    const Operand row_flags = plan.temporary({{images.count, images.input_rows}, DataType::QU8});
    plan.add("max_unpooling: tiles", std::make_unique<TileKernel>(images, kernels), inputs, {result, row_flags});
    inputs.push_back(row_flags);
  } else if (first_pass == FirstPass::Bounds) {
    inputs.push_back(plan.temporary({{images.count, images.chunks(), 2}, DataType::S32}));
    plan.add("max_unpooling: index ranges", std::make_unique<IndexBoundsKernel>(images, kernels), {inputs[1]},
             {inputs[2]});
  }

  const auto make_scatter = [&]<typename Element>() -> std::unique_ptr<const CpuKernel> {
    return std::make_unique<ScatterKernel<Element>>(images, first_pass);
  };
  plan.add("max_unpooling: scatter", dispatch_element_size(images.element_bytes, make_scatter), inputs, {result});
  if (!is_output_contiguous) plan_tensor_shift(result, output, plan);
}

}  // namespace tarn
