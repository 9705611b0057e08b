#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "core/error.h"

namespace tarn::graph {

// Collects every error that keeps a model from running, so that one message can list them all.
class Diagnostics {
 public:
  // `node_name` is empty if the error belongs to no node.
  void add(StatusCode code, const std::string& cause, std::string_view node_name);

  // Runs `body`, and records the Error that it throws, if any. Returns whether it succeeded.
  template <typename Body>
  bool try_run(std::string_view node_name, const Body& body) {
    try {
      body();
      return true;
    } catch (const Error& error) {
      add(error.code(), error.what(), node_name);
      return false;
    }
  }

  void throw_if_any() const;

 private:
  struct Entry {
    std::string cause;
    std::string node_names{};
    std::size_t node_count = 0;
  };

  StatusCode code_ = StatusCode::NotReady;
  std::vector<Entry> entries_;
  std::map<std::string, std::size_t> index_by_cause_;
  std::size_t omitted_count_ = 0;
};

}  // namespace tarn::graph
