#pragma once

#include <deque>

#include "bench/measure/card.hpp"
#include "bench/planning/own_plan.hpp"
#include "kernels/reference/guarded_workspace.hpp"
#include "kernels/reference/reference.hpp"

namespace headroom {

/// Ends a case with a status other than `ok`.
class CaseEnded : public std::runtime_error {
 public:
  CaseEnded(Status status, const std::string& message) : std::runtime_error(message), status_(status) {}
  [[nodiscard]] Status status() const { return status_; }

 private:
  Status status_;
};

/// A launch that a compiler or a library refused on the host, so that CUPTI never saw it.
class RefusedOnHost : public CaseEnded {
 public:
  explicit RefusedOnHost(LaunchRecord refused)
      : CaseEnded(Status::launch_failed, refused.diagnosis.reason), launch(std::move(refused)) {}
  LaunchRecord launch;
};

/// A call, and its own view of each copy of the case's workspace.
struct BoundCall {
  /// Throws CaseEnded if the backend refuses it.
  BoundCall(Backend& backend, Op op, Problem asked, std::string region_prefix);

  Problem problem;
  std::unique_ptr<Call> call;
  std::string prefix;
  std::vector<Workspace> workspaces;
};

/// A group of alike layers on the GPU: one call, one set of tables, and for each layer its tensors.
struct LayerRig : BoundCall {
  LayerRig(const Layers& description, Op op, Backend& backend)
      : BoundCall(backend, op, description.problem, description.prefix), layers(description) {}

  Layers layers;
  std::optional<BatchTables> tables;
  std::deque<SeededTensors> tensors;
};

/// A case's memory and calls. `measure` takes it through these steps, in this order.
class Fixture {
 public:
  /// Plans the calls and allocates nothing. Throws CaseEnded if the backend refuses one.
  Fixture(Card& card, Backend& backend, const Case& c);
  Fixture(const Fixture&) = delete;
  Fixture& operator=(const Fixture&) = delete;
  virtual ~Fixture() = default;

  virtual void seed_inputs() = 0;
  /// Lets the calls compile and tune themselves. Returns how many seconds that took, if they do.
  std::optional<double> warm_up();
  /// Allocates the one workspace that all the case's calls share.
  virtual void prepare_workspace();
  /// The case once, launch by launch: one call, or any prefill and one token.
  /// Keeps the row's phase up to date.
  virtual void run_once(Row& row) = 0;
  /// Holds the outputs against the reference and the guard bytes against their pattern. Throws CaseEnded.
  virtual void verify(Row& row) = 0;
  /// Captures the graph, and then poisons the outputs again. Returns how many calls a replay makes.
  virtual int64_t capture() = 0;
  /// Seconds for one replay.
  virtual double sample() = 0;
  /// Enqueues one replay, to keep the card busy.
  virtual void replay_untimed() {}
  [[nodiscard]] virtual int64_t fewest_samples() const { return 1; }
  /// Adds the rates that follow from the row's time.
  virtual void add_rates(Row& row) const;

  /// Enqueues the backend's calls alone, one for each set of tensors, as the tensors stand now.
  virtual void enqueue_calls() const;
  void for_each_tensors(const std::function<void(const LayerRig&, const SeededTensors&)>& visit) const;
  /// Call::load and Call::unload, for every set of tensors.
  void load_tensors() const;
  void unload_tensors() const;
  [[nodiscard]] Backend& backend() const { return *backend_; }
  [[nodiscard]] const std::deque<LayerRig>& rigs() const { return rigs_; }

  [[nodiscard]] const Workload& workload() const { return workload_; }
  [[nodiscard]] const WorkspaceLayout& layout() const { return layout_; }
  /// The first is the case's own; a cold combine has copies.
  [[nodiscard]] const std::deque<GuardedWorkspace>& workspaces() const { return workspaces_; }
  /// Each fallback's warning, and how many layers take it.
  [[nodiscard]] const std::vector<std::pair<std::string, int64_t>>& fallbacks() const { return fallbacks_; }

 protected:
  [[nodiscard]] Card& card() const { return *card_; }
  [[nodiscard]] const Case& measured_case() const { return case_; }
  [[nodiscard]] const OwnPlan& own_plan() const { return own_plan_; }
  [[nodiscard]] std::deque<LayerRig>& mutable_rigs() { return rigs_; }

  /// Makes room in the workspace for a call of `layers` layers. It must stay where it is.
  void enrol(BoundCall& call, int64_t layers);
  /// Allocates a copy of the workspace, and gives each enrolled call its view of it.
  void add_workspace();
  /// Has each rig's call prepare the newest copy.
  void prepare_rigs();
  void verify_guards() const;
  /// Waits for all work on the card, so that none which escaped a capture can write the outputs afterwards.
  void poison_outputs() const;
  /// Keeps the row's accuracy at the worst seen. Throws CaseEnded for a failed verdict.
  static void accept(const Verdict& verdict, Row& row);

  /// The least that one call must move and compute.
  struct Work {
    double bytes;
    double flops;
  };
  [[nodiscard]] virtual Work work() const { return {workload_.unique_bytes(), workload_.flops()}; }

 private:
  Card* card_;
  Backend* backend_;
  Case case_;
  Workload workload_;
  OwnPlan own_plan_;
  std::deque<LayerRig> rigs_;
  std::vector<BoundCall*> calls_;
  std::vector<std::pair<std::string, int64_t>> fallbacks_;
  WorkspaceLayout layout_;
  std::deque<GuardedWorkspace> workspaces_;
};

/// Decode, combine or FMHA: one call.
std::unique_ptr<Fixture> make_call_fixture(Card& card, Backend& backend, const Case& c);

}  // namespace headroom
