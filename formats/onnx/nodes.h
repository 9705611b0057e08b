#pragma once

// Parses NodeProto, and inlines calls of model-local functions.

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "formats/onnx/attributes.h"

namespace tarn::formats::onnx {

struct ParsedNode {
  std::string name{};
  std::string op_type{};
  // This is empty for the default domain.
  std::string domain{};
  std::string overload{};
  std::vector<std::string> inputs{};
  std::vector<std::string> outputs{};
  std::vector<Attribute> attributes{};
  // The version of the default domain that applies to the node, or 0 if none is imported.
  std::int64_t opset = 0;
};

// Returns the default domain's version among the OperatorSetIdProto entries in `field` of `bytes`, or 0.
std::int64_t read_default_opset(std::string_view bytes, std::uint32_t field);

class FunctionInliner {
 public:
  // `model` is a ModelProto, which must outlive this. `visit` receives every node that is not a call.
  FunctionInliner(std::string_view model, std::int64_t opset, std::function<void(ParsedNode)> visit);

  // `bytes` is a NodeProto of the main graph.
  void add_node(std::string_view bytes);

 private:
  struct Function {
    std::string_view bytes{};
    bool is_active = false;
  };
  struct Call;

  ParsedNode parse_node(std::string_view bytes, std::int64_t opset);
  void dispatch_node(ParsedNode node, int depth);
  void inline_call(const ParsedNode& caller, std::string_view function, int depth);
  void bind_node(ParsedNode& node, const Call& call);
  void count_bytes(std::size_t byte_count);

  std::int64_t opset_;
  std::function<void(ParsedNode)> visit_;
  // The key is the domain, name and overload.
  std::map<std::tuple<std::string, std::string, std::string>, Function> functions_;
  std::uint64_t max_inlined_bytes_;
  std::uint64_t inlined_bytes_ = 0;
  std::size_t node_count_ = 0;
  std::size_t connection_count_ = 0;
};

}  // namespace tarn::formats::onnx
