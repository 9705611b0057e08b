#include "tarn/function.h"

#include "core/error.h"
#include "runtime/functions/bound_plan.h"

namespace tarn {
namespace {

BoundPlan& configured(const std::unique_ptr<BoundPlan>& plan) {
  if (!plan) throw_error(StatusCode::NotReady, "not configured; call configure() first");
  return *plan;
}

}  // namespace

Function::Function(std::string_view name) noexcept : name_(name) {}
Function::Function(Function&& other) noexcept = default;
Function& Function::operator=(Function&& other) noexcept = default;
Function::~Function() = default;

Status Function::run() {
  return catch_as_status(name_, [&] { configured(plan_).run(); });
}

std::string Function::describe() const { return plan_ ? plan_->describe() : "not configured"; }

std::size_t Function::workspace_bytes() const { return plan_ ? plan_->workspace_bytes() : 0; }

std::size_t Function::constant_bytes() const { return plan_ ? plan_->constant_bytes() : 0; }

Status Function::share_workspace(const Tensor& workspace) {
  return catch_as_status(name_, [&] { configured(plan_).share_workspace(workspace); });
}

}  // namespace tarn
