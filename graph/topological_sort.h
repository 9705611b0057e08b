#pragma once

#include <string>
#include <vector>

#include "tarn/model.h"

namespace tarn::graph {

// Keeps the model's own order if that is valid. Throws if a value is undefined or defined twice, if there is a cycle,
// or if the model exceeds a limit.
std::vector<const Node*> sort_topologically(const Model& model);

// Returns the node's name or, if that is empty, its first output's.
std::string get_node_name(const Node& node);

}  // namespace tarn::graph
