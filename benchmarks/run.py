"""Run benchmark tasks beside their peers, and print accuracy, time and peak memory.

    python benchmarks/run.py FOLDER [TASK_OR_GROUP...] [--folds 0,1] [--methods prpmi,fast,svm]

Each fold runs in a fresh process, imports included. Results are kept, so a second call resumes.
"""

import importlib
import json
import multiprocessing
import resource
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import click

SUITES = {"mixed": "mixed", "errors": "errors"}
"""The module that runs each group. The other groups have a target column."""
PRESETS = ("fast", "paper")
"""These stand for prpmi with that preset."""


def suite_of(task: dict):
    return importlib.import_module(SUITES.get(task["group"], "targets"))


def measure(task: dict, folder: Path, method: str, settings: dict) -> dict:
    warnings.simplefilter("ignore")
    start = time.perf_counter()
    options = {"settings": settings} | ({"preset": method} if method in PRESETS else {})
    scores = suite_of(task).run_task(
        task, folder, "prpmi" if method in PRESETS else method, options
    )
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    megabytes = peak / (2**20 if sys.platform == "darwin" else 2**10)
    return {**scores, "seconds": time.perf_counter() - start, "megabytes": megabytes}


def chosen_tasks(folder: Path, names: tuple[str, ...]) -> list[dict]:
    tasks = json.loads((folder / "tasks.json").read_text())
    mixed = [task for task in tasks if task["group"] == "mixed"]
    tasks += [{**t, "name": f"{t['name']}+dependent", "gaps": "dependent"} for t in mixed]
    if unknown := set(names) - {task[key] for task in tasks for key in ("name", "group")}:
        raise click.UsageError(f"No such task or group: {', '.join(unknown)}")
    return [task for task in tasks if not names or {task["name"], task["group"]} & set(names)]


def split(text: str) -> list[str]:
    return [part for part in text.split(",") if part]


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
@click.argument("names", nargs=-1)
@click.option("--folds", default="", help="Only these folds, as 0,1.")
@click.option("--methods", default="", help="Only these: prpmi, fast, paper or a peer's name.")
@click.option("--set", "assignments", multiple=True, metavar="KEY=VALUE", help="A prpmi setting.")
@click.option("--jobs", default=1, help="Folds at once. Above 1, times mean little.")
@click.option("--results", type=Path, default=Path(__file__).parent / "results" / "results.jsonl")
def main(folder, names, folds, methods, assignments, jobs, results) -> None:
    from tables import print_tables

    settings = dict(assignment.split("=", 1) for assignment in assignments)
    results.parent.mkdir(parents=True, exist_ok=True)
    results.touch()
    done = {json.dumps(r["key"]): r for r in map(json.loads, results.read_text().splitlines())}
    runs = {}
    for task in chosen_tasks(folder, names):
        peers = suite_of(task).PEERS
        for method in [m for m in split(methods) if m in (*peers, *PRESETS)] if methods else peers:
            own = settings if method in ("prpmi", *PRESETS) else {}
            for fold in range(task.get("folds", 1)):
                if not folds or str(fold) in split(folds):
                    key = json.dumps([task["name"], task["group"], method, fold, own])
                    runs[key] = ({**task, "fold": fold}, folder, method, own)
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(jobs, context, max_tasks_per_child=1) as pool:
        pending = {key: pool.submit(measure, *run) for key, run in runs.items() if key not in done}
        for key, future in pending.items():
            try:
                done[key] = {"key": json.loads(key), **future.result()}
            except Exception as error:  # one broken peer should not cost the other results
                click.echo(f"{key} failed: {error!r}", err=True)
                continue
            click.echo(f"{key} took {done[key]['seconds']:.1f} s", err=True)
            with results.open("a") as file:
                print(json.dumps(done[key]), file=file)
    print_tables([done[key] for key in runs if key in done])


if __name__ == "__main__":
    main()
