"""Time the llm method's decoder against plain `generate`, with the same prompt in one run.

python benchmarks/llm_speed.py FOLDER [TASK] [--model NAME]
"""

import json
import resource
import time
from pathlib import Path

import click
import torch
from targets import masked_table, same
from transformers import AutoModelForCausalLM, AutoTokenizer

from prpmi.methods import LlmSettings
from prpmi.methods.llm.decoding import Decoder
from prpmi.methods.llm.prompts import MOST_EXAMPLES


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
@click.argument("name", default="college_state")
@click.option("--model", default=LlmSettings().model)
@click.option("--cells", default=120, help="Cells for the decoder.")
@click.option("--plain-cells", default=6, help="Cells for plain generate.")
def main(folder: Path, name: str, model: str, cells: int, plain_cells: int) -> None:
    [task] = [one for one in json.loads((folder / "tasks.json").read_text()) if one["name"] == name]
    (table, truth), target = masked_table({**task, "fold": 0}, folder), task["target"]
    rows = table[task["columns"]].to_dict("records")
    lines = [" | ".join([*(f"{k}: {v}" for k, v in row.items()), f"{target}:"]) for row in rows]
    known = table.index[table[target] != ""][:MOST_EXAMPLES]
    prefix = "".join(f"{lines[row]} {table[target][row]}\n" for row in known)
    asked = [lines[row] for row in truth.index[:cells]]

    decoder, start = Decoder(model, "cpu"), time.process_time()
    ends = dict(decoder.complete(prefix, asked, [[]] * len(asked), 60))
    ours = (time.process_time() - start) / len(asked)
    values = [max(ends[place], key=ends[place].get, default="") for place in range(len(asked))]
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    right = sum(same(values, truth[:cells]))
    print(f"decoder: {ours:.2f} CPU s a cell, {right} of {len(asked)} right, {gigabytes:.1f} GB")

    del decoder
    tokenizer = AutoTokenizer.from_pretrained(model)
    plain = AutoModelForCausalLM.from_pretrained(model, dtype=torch.float32)
    start, agreed = time.process_time(), 0
    for line, value in zip(asked[:plain_cells], values, strict=False):
        inputs = tokenizer(prefix + line, return_tensors="pt")
        newline = tokenizer("\n").input_ids
        tokens = plain.generate(**inputs, do_sample=False, max_new_tokens=20, eos_token_id=newline)
        agreed += tokenizer.decode(tokens[0, inputs.input_ids.shape[1] :]).strip() == value
    theirs = (time.process_time() - start) / plain_cells
    print(f"generate: {theirs:.2f} CPU s a cell, {agreed} of {plain_cells} the same")
    print(f"ratio: {theirs / ours:.1f}")


if __name__ == "__main__":
    main()
