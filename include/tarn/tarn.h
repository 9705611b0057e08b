#pragma once

#include "tarn/context.h"
#include "tarn/dims.h"
#include "tarn/fill_border.h"
#include "tarn/function.h"
#include "tarn/half.h"
#include "tarn/max_unpooling.h"
#include "tarn/pooling.h"
#include "tarn/status.h"
#include "tarn/tensor.h"
#include "tarn/tensor_info.h"
#include "tarn/tensor_shift.h"
