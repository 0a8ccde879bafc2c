"""The API, the checks on a backend file, and the plug-in, on a machine with no GPU."""

import functools
import os
import runpy
import subprocess
import sys
from pathlib import Path

import headroom_gpu
import pytest
from headroom_gpu import backend_file, failures, peers
from headroom_gpu.command import output_of
from headroom_gpu.export import export

COMBINE = {"op": "combine", "model": "qwen3.6-35b-a3b", "reduce": "shared"}
LAYOUT = "paged"


def test_a_plan_has_typed_rows():
    result = headroom_gpu.plan("h100", heads="32/8/128", context=["1K", 4096], q_len=2)
    assert [row.params["context"] for row in result] == [1024, 4096]
    assert result[0].name == "decode/heads:32x8x128/context:1024/batch:1/beams:1/q_len:2"
    assert result[0].time_us is None
    assert result[0].kernels[0].startswith("decode_hopper")
    assert not result.failures


def test_a_regression_is_a_result_and_survives_a_file(tmp_path):
    fixed = headroom_gpu.plan("h100", context="1M", **COMBINE)
    headroom_gpu.plan("h100", context="1M", defect="combine-no-opt-in", **COMBINE).save(tmp_path / "broken.json")
    assert headroom_gpu.load(tmp_path / "broken.json")[0].status == "launch_failed"
    comparison = headroom_gpu.compare(fixed, tmp_path / "broken.json")
    assert (comparison.passed, comparison.cases[0].changes) == (False, ["broke"])
    assert not comparison
    same = headroom_gpu.compare(fixed, [fixed])
    assert same.passed
    assert same


def test_find_gives_the_edge():
    found = headroom_gpu.find("context=1..1M", gpu="h100", defect="combine-no-opt-in", **COMBINE)
    assert found.safe_up_to == 770_048
    assert (found.cliffs[0].above, found.cliffs[0].broken_limit) == (770_049, "shared_memory")


def test_find_traces_an_edge_across_two_axes():
    found = headroom_gpu.find(["context=1..1M", "batch=1..2"], gpu="h100", defect="combine-no-opt-in", **COMBINE)
    assert [(point.value, point.broken_limit) for point in found.frontier] == [
        (1, "shared_memory"),
        (2, "shared_memory"),
    ]
    assert found.safe_up_to == 770_048


def test_find_predicts_and_calls_nothing_safe():
    found = headroom_gpu.find("context=1..64K", gpu="h100", defect="combine-no-opt-in", predict=True, **COMBINE)
    assert (found.predicted[0].limit, found.predicted[0].last_safe) == ("shared_memory", 770_048)
    assert found.safe_up_to is None


def test_false_turns_off_what_a_model_has_on():
    result = headroom_gpu.plan("h100", op="decode", model="gpt-oss-20b", sinks=[False, True])
    assert [row.name.endswith("sinks:off") for row in result] == [True, False]


def test_results_become_data_frames():
    pytest.importorskip("pandas")
    result = headroom_gpu.plan("h100", batch=range(1, 4))
    assert list(result.to_pandas()["batch"]) == [1, 2, 3]
    assert list(headroom_gpu.compare(result, result).to_pandas()["changes"]) == [[], [], []]
    assert headroom_gpu.find("batch=1..2", gpu="h100").to_pandas()["value"].max() == 2
    assert list(headroom_gpu.find(["context=1..9", "batch=1..2"], gpu="h100").to_pandas()["safe_up_to"]) == [9, 9]
    assert "memory" in set(
        headroom_gpu.find("context=1..64K", gpu="h100", predict=True, **COMBINE).to_pandas()["limit"]
    )


def test_bad_input_raises_the_commands_message():
    with pytest.raises(headroom_gpu.BadInput, match="did you mean"):
        headroom_gpu.plan("h100", contxt=5)


@pytest.mark.parametrize(
    ("source", "value", "message"),
    [
        (None, "k.py", "there is no Python file"),
        (b"def run(call)\n  pass", "k.py", "k.py, line 1: expected ':'"),
        (b"def fast(call): return run", "k.py", "no function called 'run'.*k.py:fast"),
        (b"def run(call): pass", "k.py:slow", "no function called 'slow'"),
        ("def run(call): pass".encode("utf-16"), "k.py", "k.py"),
    ],
)
def test_a_bad_backend_file_is_refused_before_any_gpu_work(tmp_path, source, value, message):
    if source is not None:
        (tmp_path / "k.py").write_bytes(source)
    with pytest.raises(headroom_gpu.BadInput, match=message):
        headroom_gpu.run(backend=["headroom", tmp_path / value])


def test_a_file_as_windows_saves_it_is_accepted_and_names_its_cases(tmp_path):
    (tmp_path / "My Kernel.py").write_bytes(b"\xef\xbb\xbfdef fast(call):\r\n    pass\r\n")
    value = f"{tmp_path}/My Kernel.py:fast"
    assert backend_file.fault_of(value) is None
    assert headroom_gpu.plan("h100", backend=value)[0].params["backend"] == "my-kernel.fast"


def test_a_closure_reaches_another_process_with_its_modules_declarations(tmp_path):
    offset = 5
    path = export(lambda call: call + offset, tmp_path, "test[a/b]", FEATURES={"window"})
    script = f"import runpy; m = runpy.run_path({path!r}); print(m['run'](2), m['LAYOUT'], m['FEATURES'])"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "7 paged {'window'}\n"


def test_functions_that_share_a_name_stay_apart():
    def make(block):
        return lambda call: block

    first = make(64)
    result = headroom_gpu.plan("h100", context="1K", backend=[first, make(128), first])
    assert [row.params["backend"] for row in result] == ["lambda", "lambda-2"]


def test_a_partial_keeps_its_modules_declarations(tmp_path):
    assert runpy.run_path(export(functools.partial(test_a_plan_has_typed_rows), tmp_path))["LAYOUT"] == "paged"


def test_any_iterable_gives_values_and_an_empty_one_is_refused():
    assert len(headroom_gpu.plan("h100", context=(1 << n for n in (10, 11)))) == 2
    with pytest.raises(headroom_gpu.BadInput, match="context is empty"):
        headroom_gpu.plan("h100", context=[])


def test_an_incomparable_pair_is_a_verdict_that_does_not_pass():
    comparison = headroom_gpu.compare(*(headroom_gpu.plan(gpu, context="1K") for gpu in ("h100", "a100")))
    assert (comparison.verdict, comparison.passed) == ("incomparable", False)


def test_one_result_is_compared_by_backend():
    comparison = headroom_gpu.compare(Path(__file__).parents[3] / "results/h200/reference.json", by="backend")
    assert len(comparison.winners) == 21
    assert comparison.winners[0].winner == "headroom"


@pytest.mark.skipif(sys.version_info < (3, 11), reason="Python 3.10 has no safe path")
def test_a_file_in_the_current_folder_does_not_replace_a_standard_module(tmp_path, monkeypatch):
    (tmp_path / "select.py").write_text("raise SystemExit(9)")
    (tmp_path / "mine.py").write_text("def walk(call): pass")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(headroom_gpu.BadInput, match="no function called 'run'"):
        headroom_gpu.run(backend="mine.py")


def test_an_exception_is_given_its_place():
    def inner():
        raise KeyError("lost")

    with pytest.raises(KeyError) as caught:
        inner()
    failure = failures.classify(caught.value)
    assert failure.status == "failed"
    assert failure.message.startswith("KeyError: 'lost' | from test_without_gpu.py:")
    assert 'in inner: raise KeyError("lost")' in failure.message


def test_every_peer_is_listed_and_library_files_count_as_installed(tmp_path, monkeypatch):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub" / peers.FLASHMLA_LIBRARY).touch()
    monkeypatch.setenv("HEADROOM_PEERS", str(tmp_path))
    lines = {line.split()[0]: line for line in output_of(["list", "backends"]).splitlines()[1:] if line[0] != " "}
    assert set(lines) == {"headroom", "cudnn", *peers.PEERS}
    assert "not installed" not in lines["flashmla"]


def test_the_fixture_skips_without_a_gpu(pytester, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    pytester.makepyfile("def test_kernel(headroom): headroom(lambda call: None)")
    result = pytester.runpytest_subprocess("-p", "headroom_gpu.pytest_plugin", "--headroom-save=saved.json")
    result.assert_outcomes(skipped=1)
    assert not os.path.exists("saved.json")
