#include "bench/runner/bisection.hpp"

#include <bit>
#include <iostream>

#include <fmt/core.h>

#include "analysis/compare/symptom.hpp"
#include "analysis/text/escape.hpp"
#include "analysis/text/names.hpp"
#include "kernels/plan/errors.hpp"

namespace headroom {
namespace {

/// The runs of one commit, and those of the good commit between them.
class Duel {
 public:
  Duel(const BisectSettings& settings, const Checkout& good, const Checkout& other, const std::string& commit)
      : settings_(settings),
        checkouts_{&good, &other},
        folder_(settings.results / commit.substr(0, 12)),
        sides_{Side(settings.gates.needed_counters()), Side(settings.gates.needed_counters())} {}

  /// Adds `settings.rounds` runs of each, and stops at one of the other commit that gives no result.
  RunEnding add_rounds() {
    for (const int64_t past = turn_ + 2 * settings_.rounds; turn_ < past; ++turn_) {
      const std::size_t side = side_of_turn(turn_);
      const std::filesystem::path result =
          folder_ / (side == 0 ? "base" : "new") / fmt::format("{}.json", turn_ / 2 + 1);
      RunEnding ending = checkouts_.at(side)->run(result);
      if (ending.kind != RunEnding::Kind::measured) {
        if (side == 0) throw UnavailableError("the good commit's run " + ending.message);
        return ending;
      }
      sides_.at(side).read(result);
    }
    return {};
  }

  [[nodiscard]] int64_t rounds() const { return (turn_ + 1) / 2; }
  [[nodiscard]] bool may_go_on() const { return rounds() < settings_.most_rounds; }
  [[nodiscard]] Comparison comparison() const { return compare(sides_[0], sides_[1], settings_.gates); }
  [[nodiscard]] Comparison control() const { return compare(sides_[0], sides_[0], settings_.gates); }

 private:
  const BisectSettings& settings_;
  std::array<const Checkout*, 2> checkouts_;
  std::filesystem::path folder_;
  std::array<Side, 2> sides_;
  int64_t turn_ = 0;
};

class Bisector {
 public:
  Bisector(const Repository& repository, const BisectSettings& settings)
      : repository_(repository), settings_(settings), good_(cached(settings.good)) {}

  Bisection run() {
    if (!learn_symptom()) return {};
    const Checkout candidate(settings_.experiment, std::filesystem::absolute(settings_.results));
    GitBisection git(repository_, candidate.worktree(), settings_.good, settings_.bad);
    while (const std::optional<std::string> commit = git.check_out_next()) {
      const std::size_t left = git.suspects().size();
      std::cerr << fmt::format("Testing {:.12}: {} left, which takes about {}\n", *commit,
                               counted(left, "commit"), counted(std::bit_width(left - 1), "step"));
      const Bisection::Step& step = found_.steps.emplace_back(test(candidate, *commit));
      std::cerr << "    " << to_string(step.verdict)
                << (step.details.empty() ? "" : ": " + printable(step.details.front())) << '\n';
      if (step.verdict == Mark::bad) found_.findings = step.details;
      git.mark(*commit, step.verdict);
    }
    found_.suspects = git.suspects();
    return std::move(found_);
  }

 private:
  [[nodiscard]] Checkout cached(const std::string& commit) const {
    return Checkout::cached(settings_.experiment, repository_, commit, commit.substr(0, 12), settings_.cache);
  }

  /// Compares the two ends. Returns whether the bad one has a regression.
  bool learn_symptom() {
    const Checkout bad = cached(settings_.bad);
    for (Duel duel(settings_, good_, bad, settings_.bad);;) {
      const RunEnding ending = duel.add_rounds();
      if (ending.kind == RunEnding::Kind::failed) {
        found_.findings = {"the command " + ending.message};
        failure_ = ending.code_and_signal;
        return true;
      }
      if (ending.kind != RunEnding::Kind::measured)
        throw UnavailableError("the bad commit's run " + ending.message);
      const Comparison comparison = duel.comparison();
      found_.findings = symptom_.emplace(comparison, duel.control()).signs_in(comparison);
      if (symptom_->exists()) return true;
      symptom_.reset();
      if (comparison.verdict != Verdict::pass) {
        throw UnavailableError(comparison.objections.empty()
                                   ? "the good commit breaks the same budgets as the bad one"
                                   : "the two ends cannot be told apart. " + comparison.objections.front());
      }
      if (!has_unsure_slowdown(comparison)) return false;
      if (!duel.may_go_on())
        throw UnavailableError("noise hides whether the bad commit is slower; raise --rounds");
    }
  }

  [[nodiscard]] Bisection::Step test(const Checkout& candidate, const std::string& commit) const {
    using enum Symptom::Showing;
    if (candidate.build()) {
      std::error_code absent_log;
      const std::filesystem::path log = settings_.results / fmt::format("build-{:.12}.log", commit);
      std::filesystem::rename(settings_.results / "build.log", log, absent_log);
      return {commit, Mark::skip, 0, {"it does not build; see " + log.string()}};
    }
    for (Duel duel(settings_, good_, candidate, commit);;) {
      const RunEnding ending = duel.add_rounds();
      if (ending.kind != RunEnding::Kind::measured) {
        const bool is_bad = ending.kind == RunEnding::Kind::failed && ending.code_and_signal == failure_;
        return {commit, is_bad ? Mark::bad : Mark::skip, duel.rounds(), {"the command " + ending.message}};
      }
      if (!symptom_) return {commit, Mark::good, duel.rounds()};
      const Comparison comparison = duel.comparison();
      const Symptom::Showing showing = symptom_->in(comparison);
      if (showing == present) return {commit, Mark::bad, duel.rounds(), symptom_->signs_in(comparison)};
      if (showing == hidden)
        return {commit, Mark::skip, duel.rounds(), {"a case that regressed is missing or fails here"}};
      if (showing == absent || (showing == likely_absent && !duel.may_go_on()))
        return {commit, Mark::good, duel.rounds()};
      if (!duel.may_go_on()) return {commit, Mark::skip, duel.rounds(), {"its time is like neither end's"}};
    }
  }

  const Repository& repository_;
  const BisectSettings& settings_;
  Checkout good_;
  std::optional<Symptom> symptom_;  ///< Empty if the symptom is that the command fails and leaves no result.
  std::optional<std::pair<int, int>> failure_;  ///< In that case, its exit code and signal.
  Bisection found_;
};

}  // namespace

Bisection bisect(const Repository& repository, const BisectSettings& settings) {
  return Bisector(repository, settings).run();
}

}  // namespace headroom
