"""Check what PRPMI does with the gaps that real tables come with.

    python benchmarks/natural_gaps.py FOLDER [CHECK ...] [--preset fast]

Each line gives a figure, and whether it is the right result. The exit status is 1 if one is not.
"""

import argparse
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

import prpmi

Lines = Iterator[tuple[str, bool]]
GAPMINDER, MORTALITY = "lake/rdata__dslabs_gapminder.csv", "infant_mortality"
SEEDS = range(5)


@dataclass(frozen=True)
class Bench:
    """The folder of tables, and the preset to fill them with."""

    folder: Path
    preset: str

    def read(self, name: str) -> pd.DataFrame:
        path = self.folder / (name if name.endswith(".csv") else f"{name}/table.csv")
        return pd.read_csv(path, dtype=str, keep_default_na=False, na_values=[""])

    def impute(self, table: pd.DataFrame, **settings) -> prpmi.Result:
        return prpmi.Imputer(preset=self.preset, **settings).impute(table)


def numbers(cells: pd.Series) -> pd.Series:
    return pd.to_numeric(cells, errors="coerce").astype(float)


def hide(table: pd.DataFrame, column: str, hidden: pd.Series) -> pd.DataFrame:
    return table.assign(**{column: table[column].mask(hidden)})


def at_random(cells: pd.Series, rate: float, seed: int = 0) -> pd.Series:
    return cells.notna() & (np.random.default_rng(seed).random(len(cells)) < rate)


def expect(what: str, met: pd.Series) -> tuple[str, bool]:
    return f"{what}: {met.sum():,} of {len(met):,}", bool(met.all())


def ames(bench: Bench) -> Lines:
    table = bench.read("gaps_ames")
    filled = bench.impute(table).table.notna()
    garage = [f"Garage.{part}" for part in ("Type", "Yr.Blt", "Finish", "Qual", "Cond")]
    meant = dict.fromkeys(["Alley", "Fence", "Misc.Feature", "Pool.QC"], True)
    meant["Fireplace.Qu"] = numbers(table["Fireplaces"]) == 0
    meant |= dict.fromkeys(garage, numbers(table["Garage.Cars"]) == 0)
    for name, where in meant.items():
        yield expect(f"{name} open", ~filled[name][table[name].isna() & where])
    lost = {"Lot.Frontage": True, "Bsmt.Exposure": numbers(table["Total.Bsmt.SF"]) > 0}
    for name, where in lost.items():
        yield expect(f"{name} filled", filled[name][table[name].isna() & where])


def pbc(bench: Bench) -> Lines:
    table = bench.read("gaps_pbc")
    yield expect("trt open", bench.impute(table).table["trt"][table["trt"].isna()].isna())


def billboard(bench: Bench) -> Lines:
    table = bench.read("lake/rdata__tidyr_billboard.csv")
    weeks = [name for name in table if name.startswith("wk")]
    ended = table[weeks[::-1]].isna().cummin(axis=1)[weeks].to_numpy()
    left_open = bench.impute(table).table[weeks].isna().to_numpy()
    yield expect("weeks after the last rank open", pd.Series(left_open[ended]))


def psid(bench: Bench) -> Lines:
    table = bench.read("gaps_psid")
    result = bench.impute(table)
    for name in ("educatn", "kids"):
        coded = numbers(table[name]).isin([98, 99])
        notes = [note for note in result.summary.notes if note.startswith(f"{name}: 98 and 99")]
        yield f"{name} codes reported: {bool(notes)}", bool(notes)
        yield expect(f"{name} codes unchanged", (result.table[name] == table[name])[coded])
    years = numbers(table["educatn"])
    hidden = at_random(years.where(years < 98), 0.15)
    fills = numbers(bench.impute(hide(table, "educatn", hidden)).table["educatn"])[hidden]
    error = (fills - years[hidden]).abs().mean(skipna=False)
    yield f"largest fill {fills.max():g}, mean error {error:.2f}", fills.max() <= 17 and error < 2


def gapminder(bench: Bench) -> Lines:
    table = bench.read(GAPMINDER)
    hidden, truth = at_random(table[MORTALITY], 0.1), numbers(table[MORTALITY])
    gappy = hide(table, MORTALITY, hidden)
    for order, rows in {
        "in order": gappy,
        "shuffled": gappy.sample(frac=1, random_state=0),
    }.items():
        result = bench.impute(rows)
        error = (numbers(result.table[MORTALITY]) - truth)[hidden].abs().mean(skipna=False)
        covered = coverage(result, truth[hidden])
        yield f"{order}: mean error {error:.3f}, intervals cover {covered:.1%}", error <= 0.5


def countries(bench: Bench) -> Lines:
    table = bench.read(GAPMINDER)
    truth = numbers(table[MORTALITY])
    names, shares = table["country"][truth.notna()].unique(), []
    for seed in SEEDS:
        chosen = np.random.default_rng(seed).choice(names, size=30, replace=False)
        hidden = table["country"].isin(chosen) & truth.notna()
        shares.append(coverage(bench.impute(hide(table, MORTALITY, hidden)), truth[hidden]))
    each = ", ".join(f"{share:.0%}" for share in shares)
    yield (
        f"30 countries hidden: intervals cover {np.mean(shares):.1%} ({each})",
        np.mean(shares) >= 0.8,
    )


def both(bench: Bench) -> Lines:
    table = bench.read(GAPMINDER)
    truth = numbers(table[MORTALITY])
    chosen = np.random.default_rng(0).choice(table["country"].unique(), size=30, replace=False)
    whole = table["country"].isin(chosen) & truth.notna()
    scattered = at_random(truth, 0.1) & ~whole
    result = bench.impute(hide(table, MORTALITY, whole | scattered))
    for kind, hidden in {"scattered": scattered, "whole countries": whole}.items():
        error = (numbers(result.table[MORTALITY]) - truth)[hidden].abs().mean(skipna=False)
        covered = coverage(result, truth[hidden])
        yield f"{kind}: mean error {error:.2f}, intervals cover {covered:.1%}", covered >= 0.8


def coverage(result: prpmi.Result, truth: pd.Series) -> float:
    """The share of the true values inside their intervals. An open gap counts as a miss."""
    cells = result.cells[result.cells["column"] == truth.name]
    cells = cells.set_index(result.table.index[cells["row"] - 1]).loc[truth.index]
    return float(truth.between(numbers(cells["low"]), numbers(cells["high"])).mean())


def nhefs(bench: Bench) -> Lines:
    table = bench.read("gaps_nhefs")
    filled = bench.impute(table).table[table["wt82"].isna() & table["wt82_71"].isna()]
    misses = numbers(filled["wt82"]) - numbers(filled["wt71"]) - numbers(filled["wt82_71"])
    yield expect("wt82 - wt71 = wt82_71 holds", misses.abs() < 1e-4)


def titanic(bench: Bench) -> Lines:
    table = bench.read("gaps_titanic")
    changed = table.assign(survived=np.random.default_rng(0).permutation(table["survived"]))
    first, second = (bench.impute(t, ignore=["survived"]).table["age"] for t in (table, changed))
    yield expect("ages unchanged by an ignored label", (first == second)[table["age"].isna()])
    share = bench.impute(table).summary.columns["age"].importances.get("survived", 0)
    yield f"age relies on survived for {share:.0%}", share > 0


def hfi(bench: Bench) -> Lines:
    table = bench.read("lake/rdata__openintro_hfi.csv")
    start = time.perf_counter()
    filled = bench.impute(table).table.notna().sum().sum() - table.notna().sum().sum()
    seconds = time.perf_counter() - start
    yield f"{filled:,} cells filled in {seconds:.0f} s", seconds < 600


CHECKS: dict[str, Callable[[Bench], Lines]] = {
    check.__name__: check
    for check in (ames, pbc, billboard, psid, gapminder, countries, both, nhefs, titanic, hfi)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path, help="the benchmarks folder")
    parser.add_argument("checks", nargs="*", help=f"any of {', '.join(CHECKS)} (default: all)")
    parser.add_argument("--preset", default="default", choices=["fast", "default", "paper"])
    arguments = parser.parse_args()
    if unknown := set(arguments.checks) - set(CHECKS):
        parser.error(f"there is no check {min(unknown)!r}")
    bench, missed = Bench(arguments.folder, arguments.preset), False
    for name in arguments.checks or CHECKS:
        for figure, right in CHECKS[name](bench):
            print(f"{'ok' if right else 'MISSED':6} {name:10} {figure}", flush=True)
            missed |= not right
    raise SystemExit(missed)


if __name__ == "__main__":
    main()
