// A program written against the released headers. It needs no GPU.

#include <fmt/core.h>

#include "kernels/decode/decode.hpp"
#include "kernels/decode/decode_params.hpp"
#include "kernels/fmha/fmha.hpp"
#include "kernels/fmha/fmha_params.hpp"
#include "kernels/kv/append.hpp"
#include "kernels/kv/kv_cache.hpp"
#include "kernels/kv/kvarn_layout.hpp"
#include "kernels/kv/quantise.hpp"
#include "kernels/model/layer_ops.hpp"
#include "kernels/model/token_choice.hpp"
#include "kernels/plan/arithmetic.hpp"
#include "kernels/plan/decode_plan.hpp"
#include "kernels/plan/decode_schedule.hpp"
#include "kernels/plan/divisor.hpp"
#include "kernels/plan/errors.hpp"
#include "kernels/plan/fmha_plan.hpp"
#include "kernels/plan/fmha_schedule.hpp"
#include "kernels/plan/gpu_limits.hpp"
#include "kernels/plan/kernel_table.hpp"
#include "kernels/plan/launch_shape.hpp"
#include "kernels/plan/plan.hpp"
#include "kernels/plan/problem.hpp"
#include "kernels/plan/refusals.hpp"
#include "kernels/plan/skip_counts.hpp"
#include "kernels/plan/split_policy.hpp"
#include "kernels/plan/tensor_sizes.hpp"
#include "kernels/plan/text.hpp"
#include "kernels/plan/workspace_layout.hpp"
#include "kernels/reference/batch_tables.hpp"
#include "kernels/reference/dequantise.hpp"
#include "kernels/reference/guarded_workspace.hpp"
#include "kernels/reference/inspect.hpp"
#include "kernels/reference/plain_attention.hpp"
#include "kernels/reference/random_fill.hpp"
#include "kernels/reference/reference.hpp"
#include "kernels/reference/seeded_tensors.hpp"
#include "kernels/reference/skip_rule.hpp"
#include "kernels/reference/skip_walk.hpp"
#include "kernels/reference/sparse_pattern.hpp"
#include "kernels/runtime/buffer.hpp"
#include "kernels/runtime/cublas.hpp"
#include "kernels/runtime/cuda_error.hpp"
#include "kernels/runtime/device.hpp"
#include "kernels/runtime/launcher.hpp"
#include "kernels/runtime/projector.hpp"
#include "kernels/runtime/row_map.hpp"
#include "kernels/runtime/stream.hpp"
#include "kernels/runtime/workspace.hpp"
#include "profiles/cupti/driver_calls.hpp"
#include "profiles/cupti/driver_queries.hpp"
#include "profiles/cupti/graphs.hpp"
#include "profiles/cupti/hooks.hpp"
#include "profiles/cupti/recorder.hpp"
#include "profiles/diagnosis.hpp"
#include "profiles/embedded_file.hpp"
#include "profiles/events.hpp"
#include "profiles/gpus.hpp"
#include "profiles/kernel_name.hpp"
#include "profiles/launch_log.hpp"
#include "profiles/launch_record.hpp"
#include "profiles/memory_ledger.hpp"
#include "profiles/nvtx_range.hpp"
#include "profiles/other_tools.hpp"
#include "profiles/stream/sender.hpp"
#include "profiles/stream/wire.hpp"

using namespace headroom;

/// A visitor with no default case, which a new kind of event would break.
struct Namer {
  const char* operator()(const ProcessStarted&) const { return "process"; }
  const char* operator()(const CudaStarted&) const { return "cuda"; }
  const char* operator()(const GpuSeen&) const { return "gpu"; }
  const char* operator()(const LaunchCall&) const { return "call"; }
  const char* operator()(const KernelRun&) const { return "run"; }
  const char* operator()(const RefusedLaunch&) const { return "refusal"; }
  const char* operator()(const OptIn&) const { return "opt-in"; }
  const char* operator()(const MemoryEvent&) const { return "memory"; }
  const char* operator()(const DeviceFault&) const { return "fault"; }
  const char* operator()(const DroppedRecords&) const { return "dropped"; }
  const char* operator()(const RangeEvent&) const { return "range"; }
  const char* operator()(const ProcessEnded&) const { return "end"; }
};

struct Observer : CudaObserver {
  void on_event(const Event& event) override { fmt::print("{}\n", std::visit(Namer(), event)); }
};

template <typename Kernels>
void show(const Planned<Kernels>& planned) {
  const auto* plan = std::get_if<Kernels>(&planned);
  fmt::print("{}\n", plan == nullptr ? "refused" : plan->fallback ? "falls back" : "planned");
}

int main() {
  const GpuLimits gpu = load_gpu("h100");
  const Problem decode{.heads = {32, 8, 128}, .batch = 4, .context = 32'768};
  const Problem beams{{8, 2, 64}, DType::fp16, 2, 1000, {1000, 300}, false, 1, 3, 10, 128};
  const Problem prefill{.heads = {16, 2, 256}, .context = 4096, .q_len = 4096, .layout = Layout::packed};
  const auto [q_heads, kv_heads, size] = decode.heads;
  fmt::print("{} {} {} {}\n", q_heads, kv_heads, size, log2_score_scale(size));
  for (const Problem& problem : {decode, beams, prefill}) {
    validate(problem);
    fmt::print("{} {} {} {}\n", cache_rows(problem), cache_bytes(problem), stored_bytes(problem, 100),
               problem.visible_tokens(problem.context));
  }
  show(plan_decode(decode, gpu));
  show(plan_decode(beams, gpu));
  show(plan_fmha(prefill, gpu));
  show(plan_fmha(prefill, {.sm = 75}));

  const LaunchShape shape{.grid = {16}, .block = {256}, .dynamic_shared_bytes = 50'000};
  const Diagnosis diagnosis = diagnose("k", shape, gpu, {32});
  fmt::print("{}: {}\n", to_string(*diagnosis.broken_limit), diagnosis.reason);
  LaunchLog log;
  log.add(KernelRun{"_Z6attendPf", {}, 32, 100, 1100});
  log.add(RefusedLaunch{"merge", shape, {}, "cudaErrorInvalidValue"});
  for (const LaunchRecord& launch : log.records(gpu)) fmt::print("{} {}\n", launch.kernel, launch.failed());

  MemoryLedger ledger;
  ledger.apply({MemoryEvent::Kind::allocate, 1, 700});
  ledger.apply({MemoryEvent::Kind::create, 0, 300, 5});
  ledger.apply({MemoryEvent::Kind::free, 1});
  fmt::print("{} {}\n", ledger.live_bytes(), readable_bytes(ledger.peak_bytes()));

  std::string bytes;
  EventEncoder().append({}, OptIn{"k"}, bytes);
  EventDecoder().feed(bytes, [](const Stamp&, const Event& event) { Observer().on_event(event); });
}
