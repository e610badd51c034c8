import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def orders():
    rng = np.random.default_rng(0)
    price, quantity = rng.uniform(1, 40, 240).round(2), rng.integers(1, 13, 240)
    return pd.DataFrame(
        {
            "price": price,
            "quantity": quantity,
            "total": (price * quantity).round(2),
            "kg": (quantity * 0.4 + rng.normal(0, 0.5, 240) + 2).round(1),
            "size": np.where(quantity + rng.normal(0, 1, 240) > 6, "large", "small"),
        }
    )


@pytest.fixture(scope="session")
def with_gaps():
    return lambda table, rate: table.mask(np.random.default_rng(1).random(table.shape) < rate)
