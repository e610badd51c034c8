"""Time and peak memory of `prpmi-cli run` on one table, as a CSV file and in PostgreSQL.

python benchmarks/database.py [--rows N] [--in-place]
"""

import argparse
import resource
from pathlib import Path
from tempfile import TemporaryDirectory

import postgres
import psycopg
from scale import COLUMNS, make_table, measure


def cpu_seconds(database):
    """Those of our finished children, and those that the server has spent on statements."""
    [(milliseconds,)] = database.execute("SELECT sum(active_time) FROM pg_stat_database")
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), milliseconds / 1000


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--in-place", action="store_true", help="then also fill it in place")
    options = parser.parse_args()
    table = make_table(options.rows, COLUMNS).rename_axis("id").reset_index()
    types = {"i": "integer PRIMARY KEY", "f": "double precision"}
    columns = ", ".join(f'"{n}" {types.get(t.kind, "text")}' for n, t in table.dtypes.items())
    with (
        TemporaryDirectory() as folder,
        postgres.running(durable=True) as server,
        psycopg.connect(url := f"{server}/postgres", autocommit=True) as database,
    ):
        table.to_csv(path := Path(folder, "t.csv"), index=False)
        database.execute(f"CREATE TABLE t ({columns})")
        with database.cursor().copy("COPY t FROM STDIN (FORMAT csv, HEADER)") as copy:
            copy.write(path.read_bytes())
        database.execute("VACUUM ANALYZE t")
        runs = {"CSV": [path], "PostgreSQL": [url, "--table=t"]}
        runs |= {"in place": [url, "--table=t", "--in-place"]} if options.in_place else {}
        for name, arguments in runs.items():
            before = cpu_seconds(database)
            cost = measure("run", *arguments, "--preset=fast")
            own, served = (b - a for a, b in zip(before, cpu_seconds(database), strict=True))
            print(
                f"{name:<11}{cost.seconds:6.1f} s, {own:6.1f} CPU seconds and {served:5.1f} s of "
                f"the server's, {cost.gigabytes:.2f} GB",
                flush=True,
            )


if __name__ == "__main__":
    main()
