#include "analysis/statistics/distributions.hpp"

#include <cmath>

#include <boost/math/distributions/normal.hpp>
#include <boost/math/distributions/students_t.hpp>
#include <boost/math/special_functions/digamma.hpp>
#include <boost/math/special_functions/trigamma.hpp>
#include <boost/math/tools/roots.hpp>

namespace headroom {

double student_quantile(double tails, double freedom) {
  return quantile(complement(boost::math::students_t(freedom), tails / 2));
}

double truncated_normal_variance(double bound) {
  const boost::math::normal normal;
  return 1 - 2 * bound * pdf(normal, bound) / (2 * cdf(normal, bound) - 1);
}

double log_variance_bias(double freedom) { return boost::math::digamma(freedom / 2) - std::log(freedom / 2); }

double log_variance_noise(double freedom) { return boost::math::trigamma(freedom / 2); }

double freedom_for_noise(double noise, double least, double most) {
  constexpr int kBits = 20;
  const auto excess = [noise](double freedom) { return log_variance_noise(freedom) - noise; };
  if (excess(most) >= 0) return most;
  if (excess(least) <= 0) return least;
  return boost::math::tools::bisect(excess, least, most, boost::math::tools::eps_tolerance<double>(kBits))
      .first;
}

}  // namespace headroom
