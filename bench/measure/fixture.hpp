#pragma once

#include <deque>

#include "bench/measure/card.hpp"
#include "bench/planning/workload.hpp"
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

/// A group of alike layers on the GPU: one call, one set of tables, and for each layer its tensors.
struct LayerRig {
  LayerRig(Layers description, Op op, Backend& backend);

  Layers layers;
  std::unique_ptr<Call> call;
  std::optional<BatchTables> tables;
  std::deque<SeededTensors> tensors;
  std::deque<GuardedWorkspace> workspaces;  ///< The first is the one that all its layers use.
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
  void prepare_workspaces();
  /// The case once, launch by launch: one call, or one token.
  virtual void run_once() = 0;
  /// Holds the outputs against the reference and the guard bytes against their pattern. Throws CaseEnded.
  virtual void verify(Row& row) = 0;
  /// Poisons the outputs again and captures the graph. Returns how many calls a replay makes.
  virtual int64_t capture() = 0;
  /// Seconds for one replay.
  virtual double sample() = 0;
  /// Adds the rates that follow from the row's time.
  virtual void add_rates(Row& row) const;

  [[nodiscard]] const Workload& workload() const { return workload_; }
  [[nodiscard]] const std::deque<LayerRig>& rigs() const { return rigs_; }

 protected:
  [[nodiscard]] Card& card() const { return *card_; }
  [[nodiscard]] const Case& measured_case() const { return case_; }
  [[nodiscard]] std::deque<LayerRig>& mutable_rigs() { return rigs_; }

  void add_workspace(LayerRig& rig) const;
  void verify_guards() const;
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
  Case case_;
  Workload workload_;
  std::deque<LayerRig> rigs_;
};

/// Decode, combine or FMHA: one call.
std::unique_ptr<Fixture> make_call_fixture(Card& card, Backend& backend, const Case& c);
/// Tokens one after another, through every attention layer.
std::unique_ptr<Fixture> make_tpot_fixture(Card& card, Backend& backend, const Case& c);

}  // namespace headroom
