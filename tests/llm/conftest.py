import json
import shutil
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import httpx
import pandas as pd
import pytest

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CAPITALS = """France Paris, Japan Tokyo, Italy Rome, Spain Madrid, Germany Berlin, Egypt Cairo,
Greece Athens, Russia Moscow, China Beijing, Kenya Nairobi, Peru Lima, Cuba Havana, Ireland Dublin,
Norway Oslo, Sweden Stockholm, Poland Warsaw, Austria Vienna, Portugal Lisbon, Thailand Bangkok,
Hungary Budapest, Finland Helsinki, Denmark Copenhagen, Iran Tehran, Iraq Baghdad"""


@pytest.fixture(scope="session")
def small():
    return SMALL


@pytest.fixture
def capitals():
    """A table whose last eight capitals are gaps, and those capitals."""
    table = pd.DataFrame(
        [pair.split() for pair in CAPITALS.split(",")], columns=["country", "capital"]
    )
    return table.assign(capital=table["capital"].where(table.index < 16)), list(
        table["capital"][16:]
    )


@pytest.fixture(scope="session")
def llama_server(tmp_path_factory):
    """The address of llama.cpp's server, running the small model."""
    if not (program := shutil.which("llama-server")):
        pytest.skip("needs llama-server on PATH")
    write_gguf(weights := tmp_path_factory.mktemp("llama") / "small.gguf")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = f"--host 127.0.0.1 --port {port} --offline --threads 1 --parallel 1 --ctx-size 2048"
    with subprocess.Popen(
        [program, "-m", weights, *options.split()], stderr=subprocess.DEVNULL
    ) as run:
        try:
            for _ in range(600):
                with suppress(httpx.TransportError):
                    if httpx.get(f"http://127.0.0.1:{port}/health", trust_env=False).is_success:
                        break
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}"
        finally:
            run.kill()


def write_gguf(path):
    """Convert the small model to llama.cpp's format."""
    import gguf
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file

    config, tokenizer, chat = (
        json.loads(Path(hf_hub_download(SMALL, f"{name}.json")).read_bytes())
        for name in ("config", "tokenizer", "tokenizer_config")
    )
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    vocabulary, special = (
        tokenizer["model"]["vocab"],
        {one["id"] for one in tokenizer["added_tokens"]},
    )
    file = gguf.GGUFWriter(path, "llama")
    file.add_block_count(config["num_hidden_layers"])
    file.add_context_length(config["max_position_embeddings"])
    file.add_embedding_length(config["hidden_size"])
    file.add_feed_forward_length(config["intermediate_size"])
    file.add_head_count(heads["q_proj"])
    file.add_head_count_kv(heads["k_proj"])
    file.add_rope_freq_base(config["rope_theta"])
    file.add_layer_norm_rms_eps(config["rms_norm_eps"])
    file.add_tokenizer_model("gpt2")
    file.add_tokenizer_pre("smollm")
    file.add_token_list(sorted(vocabulary, key=vocabulary.get))
    file.add_token_types([3 if token in special else 1 for token in range(len(vocabulary))])
    file.add_token_merges(
        [m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]]
    )
    file.add_eos_token_id(config["eos_token_id"])
    file.add_chat_template(chat["chat_template"])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, tensor in load_file(hf_hub_download(SMALL, "model.safetensors")).items():
        if count := heads.get(name.split(".")[-2]):  # llama.cpp pairs rotary channels otherwise
            tensor = (
                tensor.view(count, 2, -1, tensor.shape[1]).transpose(1, 2).reshape(tensor.shape)
            )
        array = (tensor.half() if tensor.ndim > 1 else tensor.float()).numpy()
        file.add_tensor(names.get_name(name, try_suffixes=[".weight"]), array)
    file.write_header_to_file()
    file.write_kv_data_to_file()
    file.write_tensors_to_file()
    file.close()
