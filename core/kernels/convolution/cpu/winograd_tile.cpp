#include "core/kernels/convolution/cpu/winograd_tile.h"

namespace tarn::convolution {

TileTransforms::TileTransforms(const WinogradTiling& tiling, const ImageLayout& input,
                               const WinogradMicrokernels& microkernels, const GemmConfig& config)
    : config_(&config),
      tiling_(tiling),
      input_(input),
      y_loops_{microkernels.select_input_transform(tiling.height.point_count),
               microkernels.select_output_transform(tiling.height.point_count)},
      x_loops_{microkernels.select_input_transform(tiling.width.point_count),
               microkernels.select_output_transform(tiling.width.point_count)} {}

const std::byte* TileTransforms::get_first_input(const std::byte* input, const WinogradTile& tile) const {
  return input + (tile.image * input_.image_stride) + (tile.y.first_input * input_.row_stride) +
         (tile.x.first_input * input_.pixel_stride);
}

TilePixels TileTransforms::get_pixels(const std::byte* input, const WinogradTile& tile,
                                      const std::byte* zero_pixel) const {
  TilePixels pixels;
  std::fill_n(pixels.begin(), tiling_.point_count(), zero_pixel);
  const std::byte* first = get_first_input(input, tile);
  for (Index y = tile.y.begin; y < tile.y.end; ++y) {
    const std::byte* row = first + ((y - tile.y.begin) * input_.row_stride);
    for (Index x = tile.x.begin; x < tile.x.end; ++x) {
      pixels[(y * tiling_.width.point_count) + x] = row + ((x - tile.x.begin) * input_.pixel_stride);
    }
  }
  return pixels;
}

void TileTransforms::transform_input(const std::byte* input, const WinogradTile& tile, PointRows points,
                                     std::byte* scratch) const {
  const std::byte* first_input = get_first_input(input, tile);
  if (y_loops_.input == nullptr || x_loops_.input == nullptr) {
    const bool is_vertical = y_loops_.input != nullptr;
    const TileExtent& extent = is_vertical ? tile.y : tile.x;
    const TransformLoop loop = is_vertical ? y_loops_.input : x_loops_.input;
    loop({.input = first_input,
          .input_stride = is_vertical ? input_.row_stride : input_.pixel_stride,
          .line_count = 1,
          .begin = extent.begin,
          .end = extent.end,
          .tile = {.output = points.data, .stride = points.stride, .column_count = input_.channel_count}});
    return;
  }
  for (Index chunk = 0; chunk < input_.channel_count; chunk += kChunkChannels) {
    // A transform needs a full vector of channels, so the last chunk may overlap the previous one.
    const Index first_channel = std::min(chunk, input_.channel_count - config_->lane_count);
    const Index channel_count = std::min(kChunkChannels, input_.channel_count - first_channel);
    const Index offset = kGemmF32.get_bytes(first_channel);
    const Index pixel_bytes = kGemmF32.get_bytes(config_->pad_to_vectors(channel_count));
    const Index row_bytes = pixel_bytes * tiling_.width.point_count;
    y_loops_.input({.input = first_input + offset,
                    .input_stride = input_.row_stride,
                    .input_line_stride = input_.pixel_stride,
                    .line_count = tile.x.end - tile.x.begin,
                    .begin = tile.y.begin,
                    .end = tile.y.end,
                    .tile = {.output = scratch, .stride = row_bytes, .column_count = channel_count},
                    .output_line_stride = pixel_bytes});
    x_loops_.input({.input = scratch,
                    .input_stride = pixel_bytes,
                    .input_line_stride = row_bytes,
                    .line_count = tiling_.height.point_count,
                    .begin = tile.x.begin,
                    .end = tile.x.end,
                    .tile = {.output = points.data + offset, .stride = points.stride, .column_count = channel_count},
                    .output_line_stride = points.stride * tiling_.width.point_count});
  }
}

void TileTransforms::transform_output(PointRows sums, const WinogradTile& tile, const std::byte* bias,
                                      const OutputTile& output, std::byte* scratch) const {
  TransformArguments last_pass{.input = sums.data,
                               .input_stride = sums.stride,
                               .line_count = tile.y.output_count,
                               .end = tile.x.output_count,
                               .tile_size = tiling_.width.tile_size,
                               .bias = bias,
                               .tile = output,
                               .output_line_stride = output.stride * tiling_.width.output_size,
                               .residual_line_stride = output.residual_stride * tiling_.width.output_size};
  if (x_loops_.output == nullptr) {
    last_pass.line_count = 1;
    last_pass.end = tile.y.output_count;
    last_pass.tile_size = tiling_.height.tile_size;
    last_pass.tile.stride = last_pass.output_line_stride;
    last_pass.tile.residual_stride = last_pass.residual_line_stride;
    y_loops_.output(last_pass);
    return;
  }
  if (y_loops_.output != nullptr) {
    const Index width = config_->pad_to_vectors(output.column_count);
    last_pass.input = scratch;
    last_pass.input_stride = kGemmF32.get_bytes(width);
    last_pass.input_line_stride = last_pass.input_stride * tiling_.width.point_count;
    y_loops_.output({.input = sums.data,
                     .input_stride = sums.stride * tiling_.width.point_count,
                     .input_line_stride = sums.stride,
                     .line_count = tiling_.width.point_count,
                     .end = tile.y.output_count,
                     .tile_size = tiling_.height.tile_size,
                     .tile = {.output = scratch, .stride = last_pass.input_line_stride, .column_count = width},
                     .output_line_stride = last_pass.input_stride});
  }
  x_loops_.output(last_pass);
}

}  // namespace tarn::convolution
