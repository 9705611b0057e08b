#pragma once

#include <memory>

#include "core/plan.h"
#include "tarn/gles.h"

namespace tarn {

// Throws unless the tensor is one image. Returns a texture descriptor with its size and no GL name.
gles::Texture check_tensor_to_texture(const TensorInfo& input, const gles::TensorToTextureInfo& info);

// Each run writes to the texture that is in `run_inputs` at that time.
void plan_tensor_to_texture(const Operand& input, const gles::TensorToTextureInfo& info,
                            std::shared_ptr<const GlesRunInputs> run_inputs, Plan& plan);

}  // namespace tarn
