#pragma once

// The few functions of Boost.Math that the project uses. Its headers are slow to compile, so only one source
// file includes them.

namespace headroom {

/// The t that Student's distribution exceeds in magnitude with probability `tails`.
double student_quantile(double tails, double freedom);

/// The variance of a standard normal value, given that its magnitude is at most `bound`.
double truncated_normal_variance(double bound);

/// The mean and the variance of log(s^2 / sigma^2), where s^2 estimates sigma^2 with `freedom` degrees of
/// freedom.
double log_variance_bias(double freedom);
double log_variance_noise(double freedom);

/// The inverse of `log_variance_noise`, kept between `least` and `most`.
double freedom_for_noise(double noise, double least, double most);

}  // namespace headroom
