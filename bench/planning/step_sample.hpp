#pragma once

// Which steps of a trace to measure, so that a few of them give the median and the 99th percentile of all.

#include <map>
#include <vector>

#include "bench/cases/case.hpp"

namespace headroom {

struct StepCost {
  int64_t number = 0;
  double work = 0;  ///< Only its order matters.
  int64_t output_tokens = 0;
};

/// A step's bytes and FLOPs as one number. It is the same for every GPU and backend, and so the sample is
/// too.
double work_of(const Problem& step);

/// Sorts the output tokens by their step's work, cuts them into strata that are narrowest around the 99th
/// percentile, and takes the middle step of each. Of a short trace it takes every step that has an output
/// token. Gives the steps' numbers, each with the fraction of the tokens that it stands for.
std::map<int64_t, double> sample_steps(std::vector<StepCost> steps);

}  // namespace headroom
