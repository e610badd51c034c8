"""A web form whose suggestions update as one types.

python examples/form/app.py [TABLE.csv] [--port 8000]
"""

import argparse
from pathlib import Path

import pandas as pd
import uvicorn
from fastapi import FastAPI, HTTPException
from fastapi.middleware.trustedhost import TrustedHostMiddleware
from fastapi.staticfiles import StaticFiles

from prpmi import Imputer, PrpmiError

HERE = Path(__file__).parent
LONGEST_VALUE = 1_000


def create_app(table: pd.DataFrame) -> FastAPI:
    """Fit an imputer to `table`, and serve a form with a field for each column."""
    imputer = Imputer(preset="fast").fit(table)
    app = FastAPI(openapi_url=None)
    # Suggestions reveal the table, so no other site's name may lead here.
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=["127.0.0.1", "localhost"])

    @app.get("/fields")
    async def fields() -> list[str]:
        return list(table.columns)

    @app.post("/suggestions")
    async def suggestions(record: dict[str, str]) -> dict[str, list[dict]]:
        if any(len(value) > LONGEST_VALUE for value in record.values()):
            raise HTTPException(422, f"A field may hold at most {LONGEST_VALUE:,} characters.")
        try:
            found = imputer.complete(record)
        except PrpmiError as error:
            raise HTTPException(422, str(error)) from error
        return {name: [one._asdict() for one in ranked] for name, ranked in found.items()}

    app.mount("/", StaticFiles(directory=HERE / "static", html=True))
    return app


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("table", nargs="?", default=HERE.parent / "airports.csv")
    parser.add_argument("--port", type=int, default=8000)
    options = parser.parse_args()
    cells = pd.read_csv(options.table, dtype=str, keep_default_na=False)
    uvicorn.run(create_app(cells), host="127.0.0.1", port=options.port)
