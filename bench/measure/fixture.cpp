#include "bench/measure/fixture.hpp"

#include "bench/measure/ceilings.hpp"

namespace headroom {

LayerRig::LayerRig(Layers description, Op op, Backend& backend) : layers(std::move(description)) {
  Planned<std::unique_ptr<Call>> planned = backend.plan(op, layers.problem);
  if (const auto* refusal = std::get_if<Refusal>(&planned)) throw CaseEnded(Status::skipped, refusal->reason);
  call = std::get<std::unique_ptr<Call>>(std::move(planned));
}

Fixture::Fixture(Card& card, Backend& backend, const Case& c)
    : card_(&card), case_(c), workload_(workload_of(c)) {
  for (Layers& layers : workload_.groups) layers.problem.layout = backend.layout_for(layers.problem.layout);
  if (const auto reason = workload_.too_large_for(card.gpu.memory_bytes))
    throw CaseEnded(Status::skipped, *reason);
  for (const Layers& layers : workload_.groups) rigs_.emplace_back(layers, c.op, backend);
}

void Fixture::add_workspace(LayerRig& rig) const {
  const GuardedWorkspace& workspace = rig.workspaces.emplace_back(rig.call->workspace(), card_->stream);
  rig.call->prepare(rig.tensors.front().view(), workspace.view(), card_->stream);
}

void Fixture::prepare_workspaces() {
  for (LayerRig& rig : rigs_) {
    add_workspace(rig);
    rig.tensors.front().poison_output(card_->stream);  // Preparing may have tried the call out.
  }
}

void Fixture::verify_guards() const {
  for (const LayerRig& rig : rigs_) {
    if (const auto overrun = rig.workspaces.front().overrun(card_->stream))
      throw CaseEnded(Status::workspace_too_small, *overrun);
  }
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
  row.counters["bytes_per_second"] = bytes / seconds;
  row.counters["flops_per_second"] = flops / seconds;
  row.ceiling = share_of(card_->ceilings, bytes, flops, seconds);
}

}  // namespace headroom
