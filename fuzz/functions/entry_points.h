#pragma once

#include <string>

#include "tarn/context.h"
#include "tests/operators/case_generator.h"

// Each function draws one case, throws std::logic_error if it finds a bug, and returns the plan's description, if any.
namespace tarn::test {

// Runs an operator from the registry.
std::string fuzz_operator(CaseGenerator& generator, const Context& context);
// Validates the public layers that derive their operator from the tensor descriptions.
std::string fuzz_layer_adapters(CaseGenerator& generator, const Context& context);
std::string fuzz_frame_to_tensor(CaseGenerator& generator, const Context& context);

// Returns a CPU context or, if TARN_FUZZ_GLES is set, a GLES context.
const Context& draw_context(CaseGenerator& generator);

}  // namespace tarn::test
