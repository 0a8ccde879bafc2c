// headroom_gpu._native. headroom_gpu/_native.pyi describes it.

#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "bench/measure/backends/built_in.hpp"
#include "bench/measure/benchmark_main.hpp"
#include "bench/python/native/descriptions.hpp"
#include "bench/python/native/python_backend.hpp"
#include "kernels/plan/errors.hpp"
#include "kernels/runtime/device.hpp"

namespace headroom {
namespace {

int serve(std::vector<std::string> words, const nb::callable& make_adapter) {
  std::vector<char*> arguments(words.size());
  std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
  return benchmark_main(std::nullopt, arguments, [&](const Case& c, Card& card) {
    int device = 0;
    check(cudaGetDevice(&device), "finding the GPU");
    return make_python_backend(make_adapter(c.backend, c.backend_file, device), card);
  });
}

/// Device memory that somebody else owns, as a PyTorch tensor. It goes through DLPack.
nb::ndarray<nb::pytorch> view(uintptr_t address, const std::vector<std::size_t>& shape,
                              const std::vector<int64_t>& strides, const std::string& dtype, int device) {
  constexpr auto kFloat16 = static_cast<uint8_t>(nb::dlpack::dtype_code::Float);
  constexpr auto kBfloat16 = static_cast<uint8_t>(nb::dlpack::dtype_code::Bfloat);
  static const std::map<std::string, nb::dlpack::dtype> types{{"bf16", {kBfloat16, 16, 1}},
                                                              {"fp16", {kFloat16, 16, 1}},
                                                              {"fp32", nb::dtype<float>()},
                                                              {"int32", nb::dtype<int32_t>()},
                                                              {"uint8", nb::dtype<uint8_t>()}};
  const nb::dlpack::dtype type = types.at(dtype);
  return {reinterpret_cast<void*>(address), shape.size(), shape.data(), nb::handle(), strides.data(), type,
          nb::device::cuda::value,          device};
}

/// Never destroyed, since the driver may be gone by the time that Python is.
const Cublas& cublas_of(int device) {
  static auto* const handles = new std::map<int, Cublas>;
  return (*handles)[device];
}

/// One planned call of Headroom's own kernels.
class Kernel {
 public:
  Kernel(const nb::dict& description, int device) {
    const Problem problem = problem_from(description);
    validate(problem);
    backend_ = make_built_in_backend(open_device(device), {}, cublas_of(device));
    const Op op = nb::cast<std::string>(description["op"]) == to_string(Op::fmha) ? Op::fmha : Op::decode;
    Planned<std::unique_ptr<Call>> planned = backend_->plan(op, problem);
    if (const auto* refusal = std::get_if<Refusal>(&planned)) throw InputError(refusal->reason);
    call_ = std::get<std::unique_ptr<Call>>(std::move(planned));
  }

  [[nodiscard]] int64_t workspace_bytes() const { return call_->workspace().total_bytes(); }
  [[nodiscard]] std::string fallback() const { return call_->fallback().value_or(""); }

  void prepare(uintptr_t workspace, uintptr_t stream) {
    call_->prepare({}, at(workspace), reinterpret_cast<cudaStream_t>(stream));
  }
  void run(const nb::dict& tensors, uintptr_t workspace, uintptr_t stream) const {
    call_->run(tensors_from(tensors), at(workspace), reinterpret_cast<cudaStream_t>(stream));
  }

 private:
  [[nodiscard]] Workspace at(uintptr_t address) const {
    return {reinterpret_cast<std::byte*>(address), call_->workspace()};
  }

  std::unique_ptr<Backend> backend_;
  std::unique_ptr<Call> call_;
};

}  // namespace
}  // namespace headroom

NB_MODULE(_native, module) {
  using namespace headroom;
  nb::set_leak_warnings(false);
  // NOLINTNEXTLINE(bugprone-throw-keyword-missing,bugprone-unused-raii): this registers the type
  nb::exception<InputError>(module, "InputError", PyExc_ValueError);
  module.def("serve", serve);
  module.def("view", view, nb::rv_policy::reference);
  nb::class_<Kernel>(module, "Kernel")
      .def(nb::init<const nb::dict&, int>())
      .def_prop_ro("workspace_bytes", &Kernel::workspace_bytes)
      .def_prop_ro("fallback", &Kernel::fallback)
      .def("prepare", &Kernel::prepare)
      .def("run", &Kernel::run);
}
