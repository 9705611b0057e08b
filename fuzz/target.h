#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "cli/error.h"
#include "core/error.h"

namespace tarn {

// Each target defines this. An Error is a rejection of the input, which is correct. Any other exception is a bug.
void fuzz(std::span<const std::byte> file);

}  // namespace tarn

// NOLINTNEXTLINE(readability-identifier-naming,misc-definitions-in-headers): This is libFuzzer's entry point.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    tarn::fuzz(std::as_bytes(std::span(data, size)));
  } catch (const tarn::Error&) {
    return 0;
  } catch (const tarn::cli::InputError&) {
    return 0;
  }
  return 0;
}
