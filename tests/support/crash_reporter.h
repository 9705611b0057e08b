#pragma once

#include <csignal>
#include <functional>
#include <string>

namespace tarn::test {

// While this object exists, a segmentation fault prints `describe()` first, to identify the test case.
class CrashReporter {
 public:
  explicit CrashReporter(std::function<std::string()> describe);
  CrashReporter(const CrashReporter&) = delete;
  CrashReporter& operator=(const CrashReporter&) = delete;
  ~CrashReporter();

 private:
  static void on_fault(int signal);

  std::function<std::string()> describe_;
  struct sigaction previous_{};
};

}  // namespace tarn::test
