#include "bench/measure/fixture.hpp"

#include "analysis/result/metrics.hpp"
#include "bench/measure/ceilings.hpp"

namespace headroom {

BoundCall::BoundCall(Backend& backend, Op op, Problem asked, std::string region_prefix)
    : problem(std::move(asked)), prefix(std::move(region_prefix)) {
  if (const auto refusal = missing_features("this backend", backend.features(), problem))
    throw CaseEnded(Status::skipped, refusal->reason);
  Planned<std::unique_ptr<Call>> planned = backend.plan(op, problem);
  if (const auto* refusal = std::get_if<Refusal>(&planned)) throw CaseEnded(Status::skipped, refusal->reason);
  call = std::get<std::unique_ptr<Call>>(std::move(planned));
}

Fixture::Fixture(Card& card, Backend& backend, const Case& c)
    : card_(&card), backend_(&backend), case_(c), workload_(workload_of(c)) {
  for (Layers& layers : workload_.groups)
    layers.problem.layout = backend.layout_for(c.op, layers.problem.layout);
  if (const auto reason = workload_.reason_to_skip(card.gpu.memory_bytes))
    throw CaseEnded(Status::skipped, *reason);
  Planned<OwnPlan> own = plan_own(workload_, card.gpu, card.defects);
  if (const auto* refusal = std::get_if<Refusal>(&own)) throw CaseEnded(Status::skipped, refusal->reason);
  own_plan_ = std::get<OwnPlan>(std::move(own));
  layout_ = own_plan_.workspace;
  for (const Layers& layers : workload_.groups)
    enrol(rigs_.emplace_back(layers, c.op, backend), layers.count);
}

void Fixture::enrol(BoundCall& call, int64_t layers) {
  calls_.push_back(&call);
  layout_.share_with(call.call->workspace(), call.prefix);
  if (const auto warning = call.call->fallback()) fallbacks_.emplace_back(*warning, layers);
}

void Fixture::add_workspace() {
  const Workspace& whole = workspaces_.emplace_back(layout_, card_->stream).view();
  for (BoundCall* call : calls_)
    call->workspaces.push_back({whole.base, whole.layout.seen_by(call->call->workspace(), call->prefix)});
}

void Fixture::prepare_rigs() {
  for (LayerRig& rig : rigs_) {
    rig.call->prepare(rig.tensors.front().view(), rig.workspaces.back(), card_->stream);
    rig.tensors.front().poison_output(card_->stream);  // Preparing may have tried the call out.
  }
}

void Fixture::prepare_workspace() {
  add_workspace();
  prepare_rigs();
}

std::optional<double> Fixture::warm_up() {
  std::optional<double> total;
  for (LayerRig& rig : rigs_) {
    if (const auto seconds = rig.call->warm_up(rig.tensors.front().view(), card_->stream))
      total = total.value_or(0) + *seconds;
  }
  if (total) poison_outputs();
  return total;
}

void Fixture::for_each_tensors(
    const std::function<void(const LayerRig&, const SeededTensors&)>& visit) const {
  for (const LayerRig& rig : rigs_) {
    for (const SeededTensors& tensors : rig.tensors) visit(rig, tensors);
  }
}

void Fixture::enqueue_calls() const {
  for_each_tensors([&](auto& rig, auto& tensors) {
    rig.call->run(tensors.view(), rig.workspaces.front(), card_->stream);
  });
}

void Fixture::load_tensors() const {
  for_each_tensors([&](auto& rig, auto& tensors) { rig.call->load(tensors.view(), card_->stream); });
}

void Fixture::unload_tensors() const {
  for_each_tensors([&](auto& rig, auto& tensors) { rig.call->unload(tensors.view(), card_->stream); });
}

void Fixture::poison_outputs() const {
  check(cudaDeviceSynchronize(), "running the kernels");
  for_each_tensors([&](auto&, auto& tensors) { tensors.poison_output(card_->stream); });
  load_tensors();
}

void Fixture::verify_guards() const {
  if (const auto overrun = workspaces_.front().overrun(card_->stream))
    throw CaseEnded(Status::workspace_too_small, *overrun);
}

void Fixture::accept(const Verdict& verdict, Row& row) {
  if (verdict.rows_checked > 0 &&
      (!row.accuracy || verdict.error / verdict.bound > row.accuracy->error / row.accuracy->bound)) {
    row.accuracy = {verdict.error, verdict.bound, verdict.rows_checked};
  }
  if (verdict.failure) throw CaseEnded(Status::wrong_result, *verdict.failure);
}

void Fixture::add_rates(Row& row) const {
  const auto [bytes, flops] = work();
  const double seconds = row.timing->seconds;
  metric("bytes_per_second").set(row, bytes / seconds);
  metric("flops_per_second").set(row, flops / seconds);
  if (card_->ceilings) row.ceiling = share_of(*card_->ceilings, bytes, flops, seconds);
}

}  // namespace headroom
