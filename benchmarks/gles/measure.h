#pragma once

// What the pooling and convolution benchmarks share.

#include <functional>
#include <string>
#include <vector>

#include "benchmarks/gles/baseline.h"
#include "tarn/function.h"

namespace tarn::bench {

// These two print a case's dispatches for mali/cycles.py, the baseline's first.
void print_baseline(const std::string& name, const BaselineShader& baseline);
void print_variant(std::string_view name, Function& function);

std::vector<std::byte> random_input(const TensorInfo& info);
// For F32, F16 and QU8.
bool all_within(DataType type, const std::vector<std::byte>& a, const std::vector<std::byte>& b, float tolerance);
bool contains_all(const std::string& name, const std::vector<std::string>& texts);

void run_and_wait(Function& function, const Context& context, int times);
// Returns the microseconds for one run of each implementation, as the median of interleaved rounds.
std::vector<double> time_interleaved(const std::vector<std::function<void(int)>>& implementations);

}  // namespace tarn::bench
