#include "graph/diagnostics.h"

#include "tarn/text.h"

namespace tarn::graph {
namespace {

// This exceeds the number of ONNX operators, so that every unsupported one can be listed.
constexpr std::size_t kMaxCauses = 256;
constexpr std::size_t kMaxListedNodes = 32;

}  // namespace

void Diagnostics::add(StatusCode code, const std::string& cause, std::string_view node_name) {
  // A lack of memory is not an error in the model.
  if (code == StatusCode::OutOfMemory) throw Error(code, cause);
  if (code_ == StatusCode::NotReady || code == StatusCode::InvalidArgument) code_ = code;
  if (entries_.size() == kMaxCauses && !index_by_cause_.contains(cause)) {
    ++omitted_count_;
    return;
  }
  const auto [position, is_new] = index_by_cause_.try_emplace(cause, entries_.size());
  if (is_new) entries_.push_back({escape_text(cause)});
  Entry& entry = entries_[position->second];
  if (!node_name.empty() && ++entry.node_count <= kMaxListedNodes) {
    entry.node_names += (entry.node_names.empty() ? "" : ", ") + quote_name(node_name);
  }
}

void Diagnostics::throw_if_any() const {
  if (entries_.empty()) return;
  std::string message;
  for (const auto& [cause, nodes, count] : entries_) {
    message += message.empty() ? "" : "; ";
    message += cause;
    const std::string suffix = count > kMaxListedNodes ? tarn::format(" and {} more", count - kMaxListedNodes) : "";
    if (count > 0) message += tarn::format(" (node{} {}{})", count == 1 ? "" : "s", nodes, suffix);
  }
  if (omitted_count_ > 0) message += tarn::format("; and {} more problems", omitted_count_);
  throw_error(code_, "the model cannot run: {}", message);
}

}  // namespace tarn::graph
