// The benchmark binaries. Each is this file, built with HEADROOM_OP set to its operation.

#include "bench/measure/benchmark_main.hpp"

int main(int argc, char** argv) {
  return headroom::benchmark_main(headroom::Op::HEADROOM_OP, {argv, argv + argc});
}
