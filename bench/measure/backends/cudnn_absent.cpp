#include "bench/measure/backends/cudnn.hpp"

namespace headroom {
namespace {

class AbsentBackend final : public Backend {
 public:
  [[nodiscard]] Features features() const override {
    return Features::all();
  }  // So that `plan` can say why not.
  Planned<std::unique_ptr<Call>> plan(Op /*op*/, const Problem& /*problem*/) override {
    return Refusal{
        "this build has no cuDNN; configure with -DHEADROOM_CUDNN_FRONTEND=<folder of cudnn_frontend.h>"};
  }
};

}  // namespace

std::unique_ptr<Backend> make_cudnn_backend(const Timer& /*timer*/) {
  return std::make_unique<AbsentBackend>();
}

std::optional<std::string> cudnn_version() { return std::nullopt; }

}  // namespace headroom
