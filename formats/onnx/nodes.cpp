#include "formats/onnx/nodes.h"

#include <algorithm>
#include <utility>

#include "formats/onnx/message.h"

namespace tarn::formats::onnx {
namespace {

// The field numbers of NodeProto and FunctionProto.
namespace node_field {
enum : std::uint32_t { Input = 1, Output, Name, OpType, AttributeValue, Domain = 7, Overload };
}  // namespace node_field
namespace function_field {
enum : std::uint32_t { Name = 1, Input = 4, Output, AttributeName, Body, Opset = 9, Domain, Default, Overload = 13 };
}  // namespace function_field

// A later opset may change an operator's semantics, as 13 did to Softmax.
constexpr std::int64_t kMaxOpset = 29;
constexpr std::size_t kMaxAttributes = 64;
constexpr int kMaxCallDepth = 64;

std::string normalize_domain(const std::string& domain) { return domain == "ai.onnx" ? "" : domain; }

}  // namespace

std::int64_t read_default_opset(std::string_view bytes, std::uint32_t field) {
  std::int64_t opset = 0;
  for (Message message(bytes); message.next();) {
    if (message.field() != field) continue;
    const std::string_view entry = message.read_bytes();
    if (!normalize_domain(get_name(entry, 1)).empty()) continue;
    const std::int64_t version = get_integer(entry, 2);
    if (version < 1) throw_invalid_argument("it is corrupt: its opset is {}", version);
    // If there are several imports, the highest applies.
    opset = std::max(opset, version);
  }
  if (opset > kMaxOpset) {
    throw_error(StatusCode::Unsupported, "its opset is {}, but Tarn reads up to {}; export it with an older one", opset,
                kMaxOpset);
  }
  return opset;
}

// The bindings of one call, by the function's own names.
struct FunctionInliner::Call {
  std::string node_prefix{};
  // This makes the names of the function's local values unique.
  std::string value_suffix{};
  // An omitted optional input maps to the empty name.
  std::map<std::string, std::string> inputs{};
  // An attribute with neither an argument nor a default maps to nullopt.
  std::map<std::string, std::optional<Attribute>> attributes{};

  [[nodiscard]] std::string resolve_value(const std::string& name) const {
    if (name.empty()) return name;
    const auto input = inputs.find(name);
    return input != inputs.end() ? input->second : name + value_suffix;
  }
};

FunctionInliner::FunctionInliner(std::string_view model, std::int64_t opset, std::function<void(ParsedNode)> visit)
    : opset_(opset), visit_(std::move(visit)), max_inlined_bytes_((64 << 20) + (std::uint64_t{8} * model.size())) {
  constexpr std::uint32_t kFunctionsField = 25;
  for (Message message(model); message.next();) {
    if (message.field() != kFunctionsField) continue;
    const std::string_view bytes = message.read_bytes();
    const std::string name = get_name(bytes, function_field::Name);
    const std::string domain = normalize_domain(get_name(bytes, function_field::Domain));
    if (!functions_.try_emplace({domain, name, get_name(bytes, function_field::Overload)}, Function{bytes}).second) {
      throw_invalid_argument("it is corrupt: the function {} is defined twice", quote_name(name));
    }
    check_limit(functions_.size(), kMaxItems, "functions");
  }
}

void FunctionInliner::add_node(std::string_view bytes) {
  ParsedNode node = parse_node(bytes, opset_);
  for (const Attribute& attribute : node.attributes) {
    if (attribute.reference.empty()) continue;
    throw_invalid_argument("the attribute {} is a reference, but its node is not in a function",
                           quote_name(attribute.name));
  }
  dispatch_node(std::move(node), 0);
}

ParsedNode FunctionInliner::parse_node(std::string_view bytes, std::int64_t opset) {
  ParsedNode node{.opset = opset};
  for (Message message(bytes); message.next();) {
    const std::uint32_t field = message.field();
    if (field == node_field::Input || field == node_field::Output) {
      check_limit(++connection_count_, kMaxConnections, "connections");
      (field == node_field::Input ? node.inputs : node.outputs).push_back(message.read_name());
    }
    if (field == node_field::Name) node.name = message.read_name();
    if (field == node_field::OpType) node.op_type = message.read_name();
    if (field == node_field::Domain) node.domain = normalize_domain(message.read_name());
    if (field == node_field::Overload) node.overload = message.read_name();
    if (field != node_field::AttributeValue) continue;
    Attribute attribute = parse_attribute(message.read_bytes());
    if (std::ranges::contains(node.attributes, attribute.name, &Attribute::name)) {
      throw_invalid_argument("{} has the attribute {} twice", quote_name(node.op_type), quote_name(attribute.name));
    }
    node.attributes.push_back(std::move(attribute));
    check_limit(node.attributes.size(), kMaxAttributes, "attributes on a node");
  }
  return node;
}

void FunctionInliner::dispatch_node(ParsedNode node, int depth) {
  check_limit(++node_count_, kMaxItems, "nodes after functions are inlined");
  const auto function = functions_.find({node.domain, node.op_type, node.overload});
  if (function == functions_.end()) return visit_(std::move(node));
  if (function->second.is_active) throw_invalid_argument("the function {} is recursive", quote_name(node.op_type));
  check_limit(depth + 1, kMaxCallDepth, "nested function calls");
  function->second.is_active = true;
  inline_call(node, function->second.bytes, depth + 1);
  function->second.is_active = false;
}

void FunctionInliner::inline_call(const ParsedNode& caller, std::string_view function, int depth) {
  count_bytes(function.size());
  Call call{(caller.name.empty() ? caller.op_type : caller.name) + "/", tarn::format(" (call {})", node_count_)};
  std::vector<std::string> outputs;
  for (Message message(function); message.next();) {
    if (message.field() == function_field::Input) {
      const std::size_t index = call.inputs.size();
      if (!call.inputs.emplace(message.read_name(), index < caller.inputs.size() ? caller.inputs[index] : "").second) {
        throw_invalid_argument("the function {} has two inputs of the same name", quote_name(caller.op_type));
      }
    }
    if (message.field() == function_field::Output) outputs.push_back(message.read_name());
    if (message.field() == function_field::AttributeName) call.attributes.try_emplace(message.read_name());
    if (message.field() == function_field::Default) {
      const Attribute attribute = parse_attribute(message.read_bytes());
      call.attributes[attribute.name] = attribute;
    }
    check_limit(call.inputs.size() + outputs.size() + call.attributes.size(), kMaxItems, "parameters of a function");
  }
  if (caller.inputs.size() > call.inputs.size() || caller.outputs.size() > outputs.size()) {
    throw_invalid_argument("the function {} has {} inputs and {} outputs, but a call has {} and {}",
                           quote_name(caller.op_type), call.inputs.size(), outputs.size(), caller.inputs.size(),
                           caller.outputs.size());
  }
  for (const Attribute& argument : caller.attributes) {
    if (!call.attributes.contains(argument.name)) {
      throw_invalid_argument("the function {} has no attribute {}", quote_name(caller.op_type),
                             quote_name(argument.name));
    }
    call.attributes[argument.name] = argument;
  }

  const std::int64_t imported_opset = read_default_opset(function, function_field::Opset);
  for (Message message(function); message.next();) {
    if (message.field() != function_field::Body) continue;
    ParsedNode node = parse_node(message.read_bytes(), imported_opset != 0 ? imported_opset : opset_);
    bind_node(node, call);
    dispatch_node(std::move(node), depth);
  }
  // An Identity costs nothing at run time, and also handles a function that returns an input, or one value twice.
  for (std::size_t index = 0; index < caller.outputs.size(); ++index) {
    if (caller.outputs[index].empty()) continue;
    const std::string result = call.resolve_value(outputs[index]);
    count_bytes(caller.name.size() + result.size());
    visit_({.name = caller.name,
            .op_type = "Identity",
            .inputs = {result},
            .outputs = {caller.outputs[index]},
            .opset = kMaxOpset});
  }
}

// Replaces the function's own names and attribute references by those of `call`.
void FunctionInliner::bind_node(ParsedNode& node, const Call& call) {
  node.name = call.node_prefix + (node.name.empty() ? node.op_type : node.name);
  count_bytes(node.name.size());
  for (std::vector<std::string>* names : {&node.inputs, &node.outputs}) {
    for (std::string& name : *names) {
      name = call.resolve_value(name);
      count_bytes(name.size());
    }
  }
  for (Attribute& attribute : node.attributes) {
    const auto argument = call.attributes.find(attribute.reference);
    if (attribute.reference.empty() || argument == call.attributes.end() || !argument->second) continue;
    attribute = {attribute.name, argument->second->bytes, argument->second->value_field};
    count_bytes(attribute.bytes.size());
  }
  // A reference without a value is omitted, so that the operator's own default applies.
  std::erase_if(node.attributes, [](const Attribute& attribute) { return !attribute.reference.empty(); });
}

// This bounds both the time and the memory of inlining.
void FunctionInliner::count_bytes(std::size_t byte_count) {
  check_limit(inlined_bytes_ += byte_count, max_inlined_bytes_, "bytes of inlined functions for a file of this size");
}

}  // namespace tarn::formats::onnx
