#pragma once

#include <span>
#include <string>
#include <vector>

#include "tarn/network.h"

namespace tarn::cli {

using Row = std::vector<std::string>;

// Aligns the columns, and escapes every entry.
void print_table(const std::vector<Row>& rows);

// A layer's row has its name, operation, shapes and kernels.
Row make_layer_row(const LayerSummary& layer);
Row make_layer_headings();

}  // namespace tarn::cli
