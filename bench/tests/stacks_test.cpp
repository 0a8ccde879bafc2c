// Stacks and tensors, from the hooks' own code inside a native program and inside a real Python.

#include "analysis/result/call_site.hpp"
#include "bench/tests/command_fixture.hpp"

namespace headroom {
namespace {

using NativeStacks = Command;

TEST_F(NativeStacks, EachKindOfFailureNamesItsCaller) {
  if (shell("command -v addr2line") != 0) GTEST_SKIP() << "there is no addr2line";
  EXPECT_EQ(shell("headroom record -o r.json -- mock too-much"), 1);
  const Row run = read_result(scratch / "r.json").rows.at(0);
  for (const CallStack& stack : {run.explanation.failures.begin()->second.stack, run.launches->at(0).stack,
                                 run.explanation.fault_stack})
    EXPECT_TRUE(holds(joined(collect(stack, &Frame::function)), "ask_for_too_much"));
}

TEST_F(NativeStacks, AStrippedProgramGetsAddressesAndNoWrongNames) {
  if (shell("strip -o stripped \"$(command -v mock)\"") != 0) GTEST_SKIP() << "there is no strip";
  EXPECT_EQ(shell("headroom record -o r.json -- ./stripped too-much"), 1);
  const Row run = read_result(scratch / "r.json").rows.at(0);
  EXPECT_TRUE(holds(run.explanation.fault_stack.at(0).object, "stripped"));
  for (const Frame& frame : run.explanation.fault_stack)
    EXPECT_TRUE(!frame.object.ends_with("stripped") || frame.function.empty()) << frame.function;
}

TEST_F(NativeStacks, WithoutAddr2lineTheyKeepTheirAddresses) {
  EXPECT_EQ(shell("mkdir broken && ln -s /bin/false broken/addr2line && PATH=$PWD/broken:$PATH && "
                  "headroom record -- mock too-much"),
            1);
  EXPECT_TRUE(holds(err, "at mock_program+0x"));
  EXPECT_TRUE(holds(err, "addr2line, from binutils, is missing"));
}

TEST_F(NativeStacks, AnUnknownPythonGetsThemAndIsNamed) {
  EXPECT_EQ(shell("headroom record -o r.json -- mock load " MOCK_UNKNOWN_PYTHON " too-much"), 1);
  const Row run = read_result(scratch / "r.json").rows.at(0);
  EXPECT_TRUE(holds(run.explanation.fault_stack.at(0).object, "mock_program"));
  EXPECT_TRUE(holds(joined(run.notes), "cannot read the frames of Python 3.99.0"));
}

class PythonStacks : public Command {
 protected:
  void SetUp() override {
    Command::SetUp();
    if (shell("python3 -c 'import ctypes, sys; assert (3, 10) <= sys.version_info < (3, 15); "
              "ctypes.CDLL(\"" MOCK_HOOKS "\")'") != 0)
      GTEST_SKIP() << "there is no known Python that can load this build: " << err;
  }

  /// The script starts at line 5. ctypes releases the GIL for each call, as PyTorch does.
  Row record(const std::string& script, const char* torch = MOCK_TORCH) {
    scratch.write(
        "modèle.py",
        fmt::format(
            "import ctypes\nhooks = ctypes.CDLL('{}')\nhooks.start_cuda()\ntorch = ctypes.CDLL('{}')\n{}",
            MOCK_HOOKS, torch, script));
    shell("headroom record -o r.json -- python3 modèle.py");
    return read_result(scratch / "r.json").rows.at(0);
  }
};

TEST_F(PythonStacks, TensorsHaveTheirLinesAndPyTorchsProfilerStillSeesThem) {
  const Row run = record(
      "def scores():\n"
      "    yield torch.make_tensor(3 << 20)\n"
      "hooks.allocate(512)\n"
      "print(list(scores()), [torch.make_tensor(1 << 20) for _ in range(2)])\n");
  EXPECT_EQ(out, "[3145728] [4194304, 5242880]\n");
  EXPECT_EQ(run.counters.at("tensor_peak_bytes"), 5 * kMiB);
  EXPECT_EQ(run.counters.at("reserved_peak_bytes"), 64 * kMiB);
  const std::vector<MemoryOwner>& owners = run.explanation.peak_owners;
  ASSERT_EQ(owners.size(), 3U);
  EXPECT_EQ(call_site(owners[0].stack), "modèle.py:6 in scores");
  EXPECT_EQ(owners[0].stack.at(1).line, 8);
  EXPECT_EQ(owners[1].count, 2);
  EXPECT_EQ(call_site(run.workspace.at(0).stack), "modèle.py:7 in <module>");
}

TEST_F(PythonStacks, AFailedTensorHasItsLineAndItsCause) {
  const Row run = record("hooks.allocate(512)\ntorch.make_tensor(100 << 20)\nexit(1)\n");
  EXPECT_EQ(run.status, Status::out_of_memory);
  EXPECT_TRUE(holds(run.message, "105 MB failed at modèle.py:6 in <module> (cause: demand)"));
}

TEST_F(PythonStacks, AnUnknownPyTorchRunsUnchangedAndIsNamed) {
  const Row run = record("hooks.allocate(512)\nprint(torch.make_tensor(1024))\n", MOCK_UNKNOWN_TORCH);
  EXPECT_EQ(out, "1024\n");
  EXPECT_EQ(run.workspace_peak_bytes, 512);
  EXPECT_FALSE(run.counters.contains("tensor_peak_bytes"));
  EXPECT_TRUE(holds(joined(run.notes), "tensors were not followed"));
}

}  // namespace
}  // namespace headroom
