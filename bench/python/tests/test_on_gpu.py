"""Python backends, the peers, Headroom's own kernels and the fixture, on a GPU."""

import json
import textwrap
from pathlib import Path

import headroom_gpu
import pytest
from headroom_gpu.pytest_plugin import has_gpu

pytestmark = pytest.mark.skipif(not has_gpu(), reason="there is no GPU")

MIB = 1 << 20
DEFINITION = Path(__file__).parents[3] / "examples/python/definition.py"
SDPA = """
import os, time, torch
from torch.nn.functional import scaled_dot_product_attention as sdpa
def attend(call):
    return sdpa(call.q, call.k, call.v, is_causal=call.causal, scale=call.scale, enable_gqa=True)
"""


@pytest.fixture
def run_file(tmp_path):
    pytest.importorskip("torch")

    def run(source, **options):
        (tmp_path / "kernel.py").write_text(SDPA + textwrap.dedent(source))
        return headroom_gpu.run(backend=tmp_path / "kernel.py", heads="8/2/128", **options)

    return run


def test_each_mistake_costs_one_case(run_file):
    result = run_file(
        """
        kept = {}
        def run(call):
            match call.context:
                case 101: raise ValueError("planted")
                case 102: return attend(call)[0]
                case 103: return attend(call).float()
                case 104: return attend(call), None
                case 105: return attend(call) * 1.1
                case 106: call.q.zero_()
                case 107: return kept.setdefault("first", attend(call)).clone()
                case 108: torch.empty(1 << 42, device="cuda")
                case 109: return None
                case 110: os.kill(os.getpid(), 11)
            return attend(call)
        """,
        op="fmha",
        context=range(100, 112),
    )
    expected = [
        ("ok", ""),
        ("failed", 'ValueError: planted | from kernel.py:10 in run: case 101: raise ValueError("planted")'),
        ("wrong_result", "returned [8, 102, 128] of torch.bfloat16"),
        ("wrong_result", "of torch.float32"),
        ("wrong_result", "returned a tuple"),
        ("wrong_result", "is off by"),
        ("wrong_result", "changed its inputs"),
        ("wrong_result", "keeps something from an earlier call"),
        ("out_of_memory", "OutOfMemoryError"),
        ("wrong_result", "unwritten"),
        ("crashed", "signal 11"),
        ("ok", ""),
    ]
    for row, (status, words) in zip(result, expected, strict=True):
        assert (row.status, words in row.message) == (status, True), row


def test_a_hang_costs_one_case(run_file):
    source = """
        def run(call):
            time.sleep(600 if call.context == 100 else 0)
            return attend(call)
        """
    # The second case has to finish in that time too, beside the other tests.
    result = run_file(source, op="fmha", context=[100, 101], timeout="40s")
    assert [row.status for row in result] == ["timed_out", "ok"], result.rows
    assert "no result after" in result[0].message


def test_the_workspace_is_the_calls_own_tensors_and_nothing_is_carried_on(run_file):
    result = run_file(
        """
        def prepare(call):
            torch.empty(1 << 30, dtype=torch.uint8, device="cuda")  # Like an autotuner's buffer.
        def run(call):
            scratch = torch.empty(call.batch % 3 * (100 << 20), dtype=torch.uint8, device="cuda")
            if call.batch == 4: scratch.sum().item()
            call.out.copy_(attend(call))
        """,
        context=256,
        batch=[2, 1, 3, 4, 5],
    )
    assert not result.failures
    assert [row.workspace_peak_bytes // (50 * MIB) for row in result][:3] == [4, 2, 0]
    assert [any("timed eagerly" in note for note in row.notes) for row in result] == [False, False, False, True, False]
    assert all(row.counters["compile_ms"] > 0 for row in result)


@pytest.mark.parametrize("layout", ["paged", "packed"])
def test_a_layout_brings_its_tables_and_only_declared_features_are_offered(run_file, layout):
    result = run_file(
        f"""
        LAYOUT, FEATURES = {layout!r}, {{"ragged"}}
        def supports(call):
            return "too short" if call.context < 100 else None
        def run(call):
            starts = call.q_offsets.tolist()
            for request, length in enumerate(call.lengths.tolist()):
                if call.page_table is None:
                    k, v = (t[call.k_offsets[request] :][:length].transpose(0, 1) for t in (call.k, call.v))
                else:
                    pages = call.page_table[request]
                    k, v = (t[pages].transpose(0, 1).flatten(1, 2)[:, :length] for t in (call.k, call.v))
                rows = slice(starts[request], starts[request + 1])
                q = call.q[rows].transpose(0, 1)
                out = sdpa(q.float(), k.float(), v.float(), is_causal=call.causal, enable_gqa=True)
                call.out[rows] = out.transpose(0, 1)
        """,
        op=["decode", "fmha"],
        context=[50, 300],
        batch=3,
        lengths="ragged",
        window=[0, 20],
    )
    assert [row.status for row in result] == ["skipped", "skipped", "ok", "skipped"] * 2, result.rows
    assert result[0].message == "too short"
    assert "does not support window" in result[3].message


@pytest.mark.parametrize("op", ["decode", "fmha"])
def test_ours_and_plain_pytorch_agree_on_each_option(tmp_path, op):
    pytest.importorskip("torch")
    options = [
        *({"sinks": "on"}, {"softcap": 3}, {"scale": 1}, {"chunked": 100}, {"lse": "on"}, {"lengths": "gaps"}),
        *({"heads": heads} for heads in ("8/2/192/128", "8/2/512", "8/2/72", "8/2/96")),
        {"sinks": "on", "softcap": 20, "lse": "on", "lengths": "gaps", "chunked": 128, "window": 50},
        *({"top_k": 40}, {"top_k": 3, "top_block": 32}, {"top_k": 64, "heads": "8/1/576/512", "values": "latent"}),
    ]
    # A chained sample of so small a case has many calls, and each of the definition's takes milliseconds.
    shape = {"op": op, "heads": "8/2/128", "context": 333, "batch": 4, "timing": "lone"}
    backends = {"backend": ["headroom", str(DEFINITION)]}
    (tmp_path / "options.json").write_text(json.dumps({"cases": [shape | backends | option for option in options]}))
    result = headroom_gpu.run(suite=tmp_path / "options.json")
    assert [row.status for row in result] == ["ok"] * 2 * len(options), result.failures


@pytest.mark.parametrize(
    ("line", "words"), [("sinks = None", "is off by"), ("lse = None", "log-sum-exps are unwritten")]
)
def test_a_backend_that_drops_an_option_fails(tmp_path, line, words):
    pytest.importorskip("torch")
    dropping = f"\nwhole = run\ndef run(call):\n    call.{line}\n    whole(call)\n"
    (tmp_path / "dropping.py").write_text(DEFINITION.read_text() + dropping)
    result = headroom_gpu.run(
        backend=tmp_path / "dropping.py", heads="8/2/64", context=[300, "64K"], sinks="on", lse="on"
    )
    assert [(row.status, words in row.message) for row in result] == [("wrong_result", True)] * 2, result.rows


def test_a_trace_fails_at_the_step_that_its_plan_names(tmp_path):
    (tmp_path / "long.csv").write_text("500,20\n800000,4\n")
    case = {"op": "mixed", "heads": "2/1/64", "workload": tmp_path / "long.csv", "reduce": "shared"}
    (planned,) = headroom_gpu.plan(gpu="h100", defect="combine-no-opt-in", **case)
    (measured,) = headroom_gpu.run(defect="combine-no-opt-in", **case)
    assert (planned.status, measured.status) == ("launch_failed", "launch_failed")
    assert planned.message.startswith("step 99:")
    assert measured.message.startswith("step 99:")


def test_a_write_past_a_tensor_of_the_functions_own_is_caught(run_file):
    pytest.importorskip("triton")
    result = run_file(
        """
        import triton, triton.language as tl
        @triton.jit
        def write(x, index):
            tl.store(x + index, 1.0)
        def run(call):
            write[(1,)](call.q.new_empty(100, dtype=torch.float32), call.context)
            return attend(call)
        """,
        context=[99, 100],
    )
    assert [row.status for row in result] == ["ok", "workspace_too_small"]
    assert result[1].message == "a kernel wrote past the end of a tensor of [100] torch.float32, which has 400 B"


def test_triton_out_of_resources_names_the_limit(run_file):
    pytest.importorskip("triton")
    row = run_file("""
        import triton, triton.language as tl
        @triton.jit
        def hungry(x):
            tile = tl.load(x + tl.arange(0, 32)[:, None] + tl.arange(0, 8192)[None, :])
            tl.store(x + tl.arange(0, 32)[:, None] * 32 + tl.arange(0, 32)[None, :], tl.dot(tile, tl.trans(tile)))
        def run(call):
            hungry[(1,)](call.k)
        """)[0]
    assert row.status == "launch_failed"
    assert row.json["headroom"]["launches"][-1]["broken_limit"] == "shared_memory"
    assert row.message.startswith("hungry asks for")


@pytest.mark.parametrize("library", ["cupy", "jax"])
def test_other_libraries_work_through_dlpack(run_file, library):
    pytest.importorskip(library)
    imports = {"cupy": "import cupy as xp", "jax": "import jax, jax.numpy as xp"}
    row = run_file(
        f"""
        {imports[library]}
        def run(call):
            q, k, v = (xp.from_dlpack(t).astype("float32") for t in (call.q, call.k, call.v))
            scores = (q.reshape(1, 2, 4, 1, 128) * k[:, :, None]).sum(-1) * call.scale
            weights = xp.exp(scores - scores.max(-1, keepdims=True))
            out = (weights[..., None] * v[:, :, None]).sum(-2) / weights.sum(-1, keepdims=True)
            return out.reshape(1, 8, 1, 128).astype("float16")
        """,
        context=200,
        dtype="fp16",
    )[0]
    assert row.status == "ok", row.message


@pytest.mark.parametrize("peer", ["sdpa-flash", "flex", "flash-attn", "flashinfer"])
def test_a_peer_is_right(headroom, peer):
    pytest.importorskip("torch")
    result = headroom(peer, op=["decode", "fmha"], heads="8/2/128", context=512, batch=2)
    assert [row.status for row in result] == ["ok", "ok"]


@pytest.mark.parametrize(("q_len", "context"), [(1, 700), (3, 700), (300, 300), (100, 700)])
def test_our_kernels_agree_with_pytorch(q_len, context):
    torch = pytest.importorskip("torch")
    from headroom_gpu import kernels

    torch.manual_seed(1)
    q, k, v = (torch.randn(2, h, n, 128, device="cuda").half() for h, n in ((8, q_len), (2, context), (2, context)))
    mask = torch.ones(q_len, context, dtype=torch.bool, device="cuda").tril(context - q_len)
    expected = torch.nn.functional.scaled_dot_product_attention(q.float(), k.float(), v.float(), mask, enable_gqa=True)
    torch.testing.assert_close(kernels.attention(q, k, v, causal=True).float(), expected, atol=2e-3, rtol=2e-3)

    table = torch.randperm(22, dtype=torch.int32, device="cuda").view(2, 11)
    pages = [torch.empty(22, 2, 64, 128, device="cuda").half() for _ in range(2)]
    for paged, dense in zip(pages, (k, v), strict=True):
        paged[table] = torch.nn.functional.pad(dense, (0, 0, 0, 704 - context)).unflatten(2, (11, 64)).transpose(1, 2)
    lengths = torch.full((2,), context, dtype=torch.int32, device="cuda")
    out = kernels.paged_attention(q.transpose(1, 2), *pages, table, lengths)
    torch.testing.assert_close(out.transpose(1, 2).float(), expected, atol=2e-3, rtol=2e-3)


def test_the_fixture_fails_saves_and_compares(pytester, monkeypatch):
    pytest.importorskip("torch")
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    tests = """
        def test_right(headroom):
            repeats = int(os.environ.get("REPEATS", 1))
            headroom(lambda call: [attend(call) for _ in range(repeats)][-1], context="8K")
        def test_wrong(headroom):
            headroom(lambda call: -attend(call), context="1K")
        """
    pytester.makepyfile(test_mine=SDPA + textwrap.dedent(tests))
    first = pytester.runpytest_subprocess("-p", "headroom_gpu.pytest_plugin", "--headroom-save=base.json")
    first.assert_outcomes(passed=1, failed=1)
    first.stdout.fnmatch_lines(["*wrong_result: query * is off by*", "Saved 2 cases to base.json"])
    monkeypatch.setenv("REPEATS", "2")
    second = pytester.runpytest_subprocess(
        "-p", "headroom_gpu.pytest_plugin", "--headroom-compare=base.json", "test_mine.py::test_right"
    )
    second.assert_outcomes(passed=1)
    assert second.ret == 1
    second.stdout.fnmatch_lines(["*slower*", "Compared with base.json: regression"])
