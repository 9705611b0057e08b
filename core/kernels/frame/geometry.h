#pragma once

#include "core/arithmetic.h"
#include "tarn/frame.h"

namespace tarn {

// Throws if the transform is invalid for a frame of this size. The size itself must be valid.
FrameMapping map_frame(int frame_width, int frame_height, const FrameTransform& transform, int tensor_width,
                       int tensor_height);

// One axis of the frame: `size` pixels starting at `first` map to `samples` tensor pixels starting at `first_sample`.
struct FrameAxis {
  int first = 0;
  int size = 0;
  int first_sample = 0;
  int samples = 0;
  bool reversed = false;
};

FrameAxis get_x_axis(const FrameMapping& mapping);
FrameAxis get_y_axis(const FrameMapping& mapping);

}  // namespace tarn
