#include "fuzz/model.h"
#include "fuzz/target.h"
#include "graph/formats/readers.h"

void tarn::fuzz(std::span<const std::byte> file) { judge(graph::read_armnn(file)); }
