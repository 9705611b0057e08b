#pragma once

#include <map>
#include <string>

#include "tarn/model.h"

namespace tarn::formats::armnn {

// Arm NN's quantized pooling rounds ties away from zero, but PoolingOp rounds them upward. This replaces each pooling
// that can have a negative tie by a float one. `values` describes the outputs of the layers.
void round_pooling_ties_away_from_zero(Model& model, const std::map<std::string, TensorInfo>& values);

}  // namespace tarn::formats::armnn
