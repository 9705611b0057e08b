#include "formats/readers.h"
#include "fuzz/model.h"
#include "fuzz/target.h"

void tarn::fuzz(std::span<const std::byte> file) {
  formats::ExternalDataReader none;
  judge(formats::read_onnx({file}, none));
}
