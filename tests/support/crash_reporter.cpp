#include "tests/support/crash_reporter.h"

#include <iostream>
#include <utility>

namespace tarn::test {
namespace {

const CrashReporter* current = nullptr;

}  // namespace

CrashReporter::CrashReporter(std::function<std::string()> describe) : describe_(std::move(describe)) {
  current = this;
  struct sigaction action{};
  action.sa_handler = on_fault;
  sigaction(SIGSEGV, &action, &previous_);
}

CrashReporter::~CrashReporter() {
  sigaction(SIGSEGV, &previous_, nullptr);
  current = nullptr;
}

// After the handler returns, the access faults again and reaches a sanitizer or the default action.
void CrashReporter::on_fault(int signal) {
  sigaction(signal, &current->previous_, nullptr);
  std::cerr << "Faulted in " << current->describe_() << '\n';
}

}  // namespace tarn::test
