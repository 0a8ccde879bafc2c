#include "bench/python/native/python_backend.hpp"

#include <chrono>

#include <nanobind/stl/function.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "analysis/text/names.hpp"
#include "bench/measure/fixture.hpp"
#include "bench/python/native/descriptions.hpp"

namespace headroom {
namespace {

constexpr int kTuningSamples = 7;

/// Calls a method, and turns whatever Python raises into the end of the case.
template <typename... Arguments>
nb::object call_method(nb::handle object, const char* method, Arguments&&... arguments) {
  try {
    return object.attr(method)(std::forward<Arguments>(arguments)...);
  } catch (const nb::python_error& error) {
    const nb::object failure = nb::module_::import_("headroom_gpu.failures").attr("classify")(error.value());
    const auto message = nb::cast<std::string>(failure.attr("message"));
    const auto status = static_cast<Status>(
        require_name("status", nb::cast<std::string>(failure.attr("status")), kStatusNames));
    const nb::object limit = failure.attr("limit");
    if (limit.is_none()) throw CaseEnded(status, message);

    LaunchRecord launch{
        .kernel = nb::cast<std::string>(failure.attr("kernel")), .count = 1, .error = "OutOfResources"};
    launch.diagnosis = {
        .broken_limit = static_cast<Limit>(require_name("limit", nb::cast<std::string>(limit), kLimitNames)),
        .reason = message};
    if (launch.diagnosis.broken_limit == Limit::shared_memory) {
      launch.shape = {.dynamic_shared_bytes = nb::cast<int64_t>(failure.attr("asked")), .opted_in = true};
      launch.diagnosis.shared_limit_bytes = nb::cast<int64_t>(failure.attr("allowed"));
      launch.diagnosis.margins.shared_bytes =
          launch.diagnosis.shared_limit_bytes - launch.shape.shared_bytes();
    }
    throw RefusedOnHost(std::move(launch));
  }
}

/// What the calls of the case in hand have in common.
struct CaseState {
  std::optional<std::string> why_eager;
  std::optional<std::string> why_unguarded;
};

class PythonCall final : public Call {
 public:
  PythonCall(nb::object binding, CaseState& state) : binding_(std::move(binding)), state_(state) {}
  PythonCall(const PythonCall&) = delete;
  PythonCall& operator=(const PythonCall&) = delete;
  ~PythonCall() override {
    try {
      binding_.attr("close")();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): after a fault nothing can be freed.
    }
  }

  [[nodiscard]] const WorkspaceLayout& workspace() const override { return workspace_; }

  std::optional<double> warm_up(const AttentionTensors& tensors, cudaStream_t stream) override {
    load(tensors, stream);
    check(cudaStreamSynchronize(stream), "seeding the inputs");
    const auto start = std::chrono::steady_clock::now();
    call_method(binding_, "prepare", key_of(tensors));
    run(tensors, {}, stream);
    check(cudaDeviceSynchronize(), "running the kernels");
    const std::chrono::duration<double> first_call = std::chrono::steady_clock::now() - start;
    state_.why_unguarded =
        nb::cast<std::optional<std::string>>(call_method(binding_, "check_guards", key_of(tensors)));
    if (!state_.why_eager) state_.why_eager = why_not_capturable(tensors, stream);
    return first_call.count();
  }

  void load(const AttentionTensors& tensors, cudaStream_t /*stream*/) const override {
    call_method(binding_, "load", key_of(tensors), describe(tensors));
  }
  void unload(const AttentionTensors& tensors, cudaStream_t /*stream*/) const override {
    call_method(binding_, "unload", key_of(tensors));
  }
  void run(const AttentionTensors& tensors, const Workspace& /*workspace*/,
           cudaStream_t /*stream*/) const override {
    call_method(binding_, "run", key_of(tensors));
  }

 private:
  static uintptr_t key_of(const AttentionTensors& tensors) {
    return reinterpret_cast<uintptr_t>(tensors.out);
  }

  /// The trial is not made through PyTorch, whose state a failed capture would spoil. Its graph is never run.
  [[nodiscard]] std::optional<std::string> why_not_capturable(const AttentionTensors& tensors,
                                                              cudaStream_t stream) const {
    try {
      const Graph trial(stream, [&] { run(tensors, {}, stream); });
      return std::nullopt;
    } catch (const std::runtime_error& error) {
      cudaGetLastError();
      call_method(binding_, "forget_error");
      const std::string message = error.what();
      return message.substr(0, message.find('\n'));
    }
  }

  nb::object binding_;
  CaseState& state_;
  WorkspaceLayout workspace_;  ///< Empty: the function allocates for itself.
};

class PythonBackend final : public Backend {
 public:
  PythonBackend(nb::object adapter, Card& card) : adapter_(std::move(adapter)), card_(card) {}

  [[nodiscard]] Features features() const override {
    Features features;
    for (const std::string& name : nb::cast<std::vector<std::string>>(call_method(adapter_, "features")))
      features.add(
          static_cast<Feature>(std::ranges::find(kFeatures, name, &FeatureInfo::name) - kFeatures.begin()));
    return features;
  }

  [[nodiscard]] Layout layout_for(Op op, Layout /*asked*/) const override {
    return layout_named(nb::cast<std::string>(call_method(adapter_, "layout", to_string(op))));
  }

  Planned<std::unique_ptr<Call>> plan(Op op, const Problem& problem) override {
    if (op == Op::combine) return Refusal{"a Python backend runs decode, fmha, tpot and mixed"};
    if (problem.kv.quantised() && problem.values != Values::latent)
      return Refusal{"a Python backend is given an FP8 cache only if it is a latent one"};
    if (op == Op::fmha && problem.lengths_vary)
      return Refusal{"a Python backend is not given the chunks of a served prompt; use prompt filled"};
    const std::function<double(const std::function<void()>&)> seconds_of = [this](const auto& candidate) {
      return card_.timer.cold_median(candidate, kTuningSamples, card_.stream);
    };
    const auto stream = reinterpret_cast<uintptr_t>(cudaStream_t{card_.stream});
    const nb::object planned = call_method(adapter_, "plan", describe(op, problem), stream, seconds_of);
    if (nb::isinstance<nb::str>(planned)) return Refusal{nb::cast<std::string>(planned)};
    state_.why_eager = nb::cast<std::optional<std::string>>(call_method(adapter_, "why_eager"));
    return std::make_unique<PythonCall>(planned, state_);
  }

  /// PyTorch has to know of a capture, so that the graph's tensors come from a pool of their own.
  Repeatable capture(cudaStream_t /*stream*/, const std::function<void()>& enqueue) override {
    if (state_.why_eager) return {enqueue, Launch::eager};
    const nb::object graph = call_method(adapter_, "begin_capture");
    try {
      enqueue();
    } catch (...) {
      call_method(graph, "capture_end");
      throw;
    }
    call_method(graph, "capture_end");
    return {[graph] { call_method(graph, "replay"); }};
  }

  [[nodiscard]] std::vector<std::string> notes() const override {
    auto notes = nb::cast<std::vector<std::string>>(call_method(adapter_, "notes"));
    if (const auto why = std::exchange(state_.why_eager, std::nullopt))
      notes.push_back(
          "timed eagerly, so the time includes the host's: the function cannot be captured in a graph (" +
          *why + ")");
    if (const auto why = std::exchange(state_.why_unguarded, std::nullopt))
      notes.push_back("its own tensors were not checked for overruns: with guard bytes it raised " + *why);
    return notes;
  }

  void start_counting() override { call_method(adapter_, "start_counting"); }
  [[nodiscard]] int64_t needed_bytes(int64_t allocated_bytes) const override {
    return nb::cast<int64_t>(call_method(adapter_, "needed_bytes", allocated_bytes));
  }

 private:
  nb::object adapter_;
  Card& card_;
  mutable CaseState state_;
};

}  // namespace

std::unique_ptr<Backend> make_python_backend(nb::object adapter, Card& card) {
  return std::make_unique<PythonBackend>(std::move(adapter), card);
}

}  // namespace headroom
