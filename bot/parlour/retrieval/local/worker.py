"""The process that fetches and runs one embedding model. Each line of JSON that it reads gets one in answer."""

import json
import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import httpx2
import huggingface_hub as hub
import numpy
import onnxruntime
from tokenizers import Tokenizer, Truncation

from parlour.errors import SetupError

WEIGHTS = ("onnx/model_quint8_avx2.onnx", "onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx")
"""In order of preference. Weights of 8 bits are a quarter of the size, and quicker."""
TOKENIZER = "tokenizer.json"
POOLING = "1_Pooling/config.json"
PROMPTS = "config_sentence_transformers.json"
MAX_TOKENS = 512
NICENESS = 10


class Model:
    """A model in the layout of Sentence Transformers, with ONNX weights."""

    def __init__(self, folder: Path) -> None:
        weights = _weights_in(folder)
        if not weights:
            raise SetupError(f"It needs {TOKENIZER} and ONNX weights, such as onnx/model.onnx.")
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = max(1, (os.cpu_count() or 1) // 2)  # the rest is for the bot
        self._session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])
        self._tokenizer = Tokenizer.from_file(str(folder / TOKENIZER)).compile()
        self._uses_first_token = _settings(folder / POOLING).get("pooling_mode_cls_token", False)
        prompts = _settings(folder / PROMPTS).get("prompts", {})
        self._query_prompt = prompts.get("query", "")
        self._passage_prompt = prompts.get("document") or prompts.get("passage", "")

    def embed(self, text: str, is_query: bool) -> list[float]:
        """One text at a time, since on a CPU a padded batch is no quicker."""
        prompt = self._query_prompt if is_query else self._passage_prompt
        encoding = self._tokenizer.encode(prompt + text, padding=None, truncation=Truncation(max_length=MAX_TOKENS))
        ids = numpy.array([encoding.ids], dtype=numpy.int64)
        inputs = {"input_ids": ids, "attention_mask": numpy.ones_like(ids), "token_type_ids": numpy.zeros_like(ids)}
        [output, *_others] = self._session.run(
            None, {each.name: inputs[each.name] for each in self._session.get_inputs()}
        )
        tokens = numpy.atleast_2d(output[0])
        vector = tokens[0] if self._uses_first_token else tokens.mean(axis=0)
        return [float(value) for value in vector]


def _settings(path: Path) -> Any:
    if path.is_file():
        return json.loads(path.read_bytes())
    return {}


def _weights_in(folder: Path) -> Path | None:
    if not (folder / TOKENIZER).is_file():
        return None
    return next((folder / name for name in WEIGHTS if (folder / name).is_file()), None)


def _fetch(source: str) -> Path:
    """A model that was downloaded before starts without the network."""
    if Path(source).is_dir():
        return Path(source)
    with suppress(OSError, ValueError):
        folder = Path(hub.snapshot_download(source, allow_patterns=[], local_files_only=True))
        if _weights_in(folder):
            return folder
    try:
        offered = hub.list_repo_files(source)
        weights = [name for name in WEIGHTS if name in offered][:1]
        if not weights or TOKENIZER not in offered:
            raise SetupError(f'The repository offers no ONNX weights with a {TOKENIZER}. Name another as "model".')
        # The weights come last, so that a folder which has them is complete.
        wanted = [name for name in (TOKENIZER, POOLING, PROMPTS, f"{weights[0]}_data", *weights) if name in offered]
        paths = [hub.hf_hub_download(source, name) for name in wanted]
    except (OSError, ValueError, httpx2.HTTPError) as error:
        raise SetupError(
            f"It is no folder, and could not be downloaded from Hugging Face ({type(error).__name__}). "
            "Check its name, the network and the free disk space."
        ) from None
    return Path(paths[0]).parent


def _answer(answer: object) -> None:
    print(json.dumps(answer), flush=True)


def main() -> None:
    if sys.platform != "win32":
        os.nice(NICENESS)
    try:
        model = Model(_fetch(sys.argv[1]))
    except Exception as error:  # it has read no text yet, so the message can quote none
        sys.stdin.buffer.readline()
        _answer({"error": str(error)})
        return
    for line in sys.stdin.buffer:
        order = json.loads(line)
        _answer({"vectors": [model.embed(text, order["are_queries"]) for text in order["texts"]]})


if __name__ == "__main__":
    main()
