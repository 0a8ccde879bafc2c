#!/usr/bin/env python3
"""Measures what `headroom record` adds to a step of a Transformers decode loop that is bound by the host:

    scripts/decode_overhead.py build/bin/headroom

The model has eight layers of Llama-3.2-1B's shape, eager attention and random weights. Recorded and unrecorded
processes take turns at generating, so that a drift in the machine's speed affects both alike. It needs a GPU.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path
from typing import IO

PROCESSES_A_SIDE = 3
TURNS = 4
PROMPT_TOKENS = 128
NEW_TOKENS = 34


def generate_on_request() -> None:
    """For each line of input, generates once and prints the milliseconds of each decode step."""
    import torch
    from transformers import AutoModelForCausalLM, LlamaConfig

    config = LlamaConfig(
        num_hidden_layers=8, hidden_size=2048, intermediate_size=8192, num_attention_heads=32, num_key_value_heads=8
    )
    with torch.device("cuda"):
        model = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16, attn_implementation="eager").eval()
        prompt = torch.randint(config.vocab_size, (1, PROMPT_TOKENS))
    starts: list[float] = []

    def open_token(*_: object) -> None:
        starts.append(time.perf_counter())
        torch.cuda.nvtx.range_push("token")

    def close_token(*_: object) -> None:
        torch.cuda.nvtx.range_pop()

    model.register_forward_pre_hook(open_token)
    model.register_forward_hook(close_token)
    for _ in sys.stdin:
        starts.clear()
        model.generate(prompt, min_new_tokens=NEW_TOKENS, max_new_tokens=NEW_TOKENS, do_sample=False, pad_token_id=0)
        print(*(1000 * (end - start) for start, end in pairwise(starts[1:])), flush=True)


def start_turn(process: "subprocess.Popen[str]") -> None:
    assert process.stdin
    print(file=process.stdin, flush=True)


def finish_turn(process: "subprocess.Popen[str]") -> list[float]:
    assert process.stdout
    steps_ms = [float(word) for word in process.stdout.readline().split()]
    if not steps_ms:
        sys.exit(f"{process.args!r} ended early")
    return steps_ms


def compare(headroom: str, log: IO[bytes]) -> None:
    loop = [sys.executable, __file__, "--generate"]
    commands = {"alone": loop, "headroom": [headroom, "record", "--step", "token", "--", *loop]}
    processes = [
        (side, subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, text=True))
        for _ in range(PROCESSES_A_SIDE)
        for side, command in commands.items()
    ]
    # The first generation loads the kernels. It is not timed, so all the processes make it at once.
    for _, process in processes:
        start_turn(process)
    for _, process in processes:
        finish_turn(process)
    steps_ms: dict[str, list[float]] = {side: [] for side in commands}
    for _ in range(TURNS):
        for side, process in processes:
            start_turn(process)
            steps_ms[side] += finish_turn(process)
    with ThreadPoolExecutor(len(processes)) as pool:
        pool.map(subprocess.Popen.communicate, [process for _, process in processes])
    for _, process in processes:
        if process.returncode != 0:
            sys.exit(f"{process.args!r} exited with code {process.returncode}")

    for name, figure in (("median", statistics.median), ("mean", statistics.fmean)):
        alone, recorded = figure(steps_ms["alone"]), figure(steps_ms["headroom"])
        print(f"The {name} step: {alone:.2f} ms alone, {recorded:.2f} ms recorded, {recorded / alone - 1:.1%} longer")


def compare_quietly(headroom: str) -> None:
    """Shows the processes' standard error, which has the recordings' summaries, only if the comparison fails."""
    with tempfile.NamedTemporaryFile() as log:
        try:
            compare(headroom, log)
        except BaseException:
            sys.stderr.write(Path(log.name).read_text(errors="replace"))
            raise


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    elif sys.argv[1] == "--generate":
        generate_on_request()
    else:
        compare_quietly(sys.argv[1])
