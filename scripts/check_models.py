"""Holds `headroom describe` against the `transformers` package, for the default config of each of its decoders.

    pip install torch transformers timm
    python3 scripts/check_models.py build/bin/headroom [MODEL_TYPE...]

Each config is also read with most of its keys left out, as published configs often are, which tests Headroom's
defaults for that model type. A refusal is allowed. The exit code is 1 if any config is misread.
"""

from __future__ import annotations

import argparse
import collections
import dataclasses
import enum
import json
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import transformers
from observe_attention import Layer, Observation, observe
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES

Config = dict[str, Any]

# The package cannot run these types' default configs, or they make no sense, until the gaps are filled.
COMPLETIONS: dict[str, Config] = {
    "bamba": {"attn_layer_indices": [9, 18, 27]},
    "blenderbot": {"encoder_layers": 24},
    "dbrx": {"attn_config": {"rope_theta": 10000.0, "clip_qkv": 8.0, "kv_n_heads": 4}},
    "deepseek_v2": {"num_experts_per_tok": 6, "moe_intermediate_size": 1408},
    "dots1": {"n_routed_experts": 8, "n_shared_experts": 1, "num_experts_per_tok": 2},
    "glm4_moe": {"head_dim": 128},
    "granitemoehybrid": {"layer_types": ["linear_attention", "full_attention"] * 16},
    "hunyuan_v1_dense": {"head_dim": 128},
    "hunyuan_v1_moe": {"head_dim": 128},
    "lfm2_moe": {"layer_types": ["conv", "full_attention"] * 16},
    "ministral": {"head_dim": 128},
    "nemotron": {"num_key_value_heads": 8},
    "xmod": {"default_language": "en_XX"},
}

# What a shortened config keeps, besides its completions.
SIZE_KEYS = {
    *("model_type", "hidden_size", "d_model", "n_embd", "max_position_embeddings", "max_source_positions"),
    *("num_hidden_layers", "decoder_layers", "num_layers", "n_layer", "n_layers"),
    *("num_attention_heads", "decoder_attention_heads", "attention_heads", "num_heads", "n_head", "n_heads"),
}
PATTERN_KEYS = {"layer_types", "layers_block_type", "attention_layers"}


class Verdict(enum.Enum):
    AGREES = "agree"
    AGREES_IN_SIZES = "agree in their sizes, which are all that the package shows"
    REFUSED = "refused"
    UNCHECKED = "read, but could not be observed"
    UNBUILT = "have no default config"
    MISREAD = "misread"


class RefusedError(Exception):
    pass


def describe(headroom: str, config: Config) -> list[Config]:
    """The groups of self-attention layers that Headroom reads. The package's decoders run without an encoder."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "config.json")
        path.write_text(json.dumps(config))
        done = subprocess.run([headroom, "describe", path, "--format", "json"], capture_output=True, text=True)
    if done.returncode == 2:
        raise RefusedError(done.stderr.strip().partition("config.json: ")[2])
    done.check_returncode()
    return [group for group in json.loads(done.stdout)["layers"] if group["kind"] != "cross"]


def layer_of(group: Config) -> Layer:
    """The package decompresses a latent cache even in a sparse layer, where Headroom does not."""
    call = group.get("prefill", group) | group.get("decompressed", {})
    fields = {field.name for field in dataclasses.fields(Layer)}
    return Layer(sparse=call["top_k"] > 0, **{key: value for key, value in call.items() if key in fields})


def tally(layers: Iterable[Layer], sizes_only: bool) -> collections.Counter[Layer]:
    return collections.Counter(
        Layer(layer.q_heads, layer.kv_heads, layer.key_size, layer.value_size)
        if sizes_only
        else dataclasses.replace(layer, scale=float(f"{layer.scale:.5g}"))
        for layer in layers
    )


def difference(groups: list[Config], seen: Observation) -> str | None:
    ours = tally((layer_of(group) for group in groups for _ in range(group["count"])), seen.sizes_only)
    theirs = tally(seen.layers, seen.sizes_only)
    if ours != theirs:
        return f"Headroom has {dict(ours - theirs)}; the package has {dict(theirs - ours)}"
    caches = sum(group["caches"] for group in groups)
    if seen.caches not in (None, caches):
        return f"Headroom has {caches} caches; the package has {seen.caches}"
    return None


def shortened(config: Config, keys: set[str]) -> Config:
    kept = {key: value for key, value in config.items() if key in keys}
    return kept | {"text_config": shortened(config["text_config"], keys)} if config.get("text_config") else kept


def check(headroom: str, model_type: str) -> tuple[Verdict, str]:
    completions = COMPLETIONS.get(model_type, {})
    try:
        config = transformers.AutoConfig.for_model(model_type, **completions)
    except Exception as error:  # The package's validators raise errors of many kinds.
        return Verdict.UNBUILT, repr(error)
    if hasattr(config, "is_decoder"):
        config.is_decoder = True
    whole = json.loads(config.to_json_string(use_diff=False))
    try:
        groups = describe(headroom, whole)
    except RefusedError as refusal:
        return Verdict.REFUSED, str(refusal)
    try:
        seen = observe(config)
    except Exception as error:
        return Verdict.UNCHECKED, repr(error)
    if found := difference(groups, seen):
        return Verdict.MISREAD, found
    for name, keys in {"its sizes": SIZE_KEYS, "its sizes and layers": SIZE_KEYS | PATTERN_KEYS}.items():
        try:
            found = difference(describe(headroom, shortened(whole, keys | set(completions))), seen)
        except RefusedError:
            continue
        if found:
            return Verdict.MISREAD, f"with only {name}: {found}"
    return Verdict.AGREES_IN_SIZES if seen.sizes_only else Verdict.AGREES, ""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("headroom", help="the headroom program")
    parser.add_argument("types", nargs="*", metavar="MODEL_TYPE", help="only these (every decoder)")
    arguments = parser.parse_args()
    if unknown := set(arguments.types) - set(MODEL_FOR_CAUSAL_LM_MAPPING_NAMES):
        parser.error(f"the package has no decoder called {', '.join(sorted(unknown))}")
    warnings.simplefilter("ignore")
    transformers.logging.set_verbosity_error()

    counts: collections.Counter[Verdict] = collections.Counter()
    for model_type in arguments.types or MODEL_FOR_CAUSAL_LM_MAPPING_NAMES:
        verdict, detail = check(arguments.headroom, model_type)
        counts[verdict] += 1
        if detail:
            print(f"{verdict.name.lower()}: {model_type}: {detail}", flush=True)
    print(f"\nOf {counts.total()} decoders in transformers {transformers.__version__}:")
    for verdict in Verdict:
        print(f"{counts[verdict]:5} {verdict.value}")
    return 1 if counts[Verdict.MISREAD] else 0


if __name__ == "__main__":
    sys.exit(main())
