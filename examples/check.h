#pragma once

#include <tarn/status.h>

#include <cstdlib>
#include <iostream>
#include <string>

// Tarn reports failure and leaves the rest to the program. These examples stop.
[[noreturn]] inline void stop(const std::string& message) {
  std::cerr << message << '\n';
  std::exit(1);
}

inline void check(const tarn::Status& status) {
  if (!status.ok()) stop(status.message());
}
