"""The table that the analysis loads: 2,000 made-up customers of a phone company, in 31 columns."""

import csv
import math
import random
from pathlib import Path
from typing import Any

FILE_NAME = "customers.csv"
ROW_COUNT = 2000

# Each column's values by its name. None is an empty cell.
Table = dict[str, list[Any]]

_PLANS = ("basic", "family", "premium")
_REGIONS = ("east", "north", "south", "west")
# The median of each column. Their scales differ widely, which is what makes an unscaled fit warn.
_COUNTS: dict[str, float] = {
    "contacts": 41,
    "tenure_months": 26,
    "lines": 2,
    "devices": 3,
    "calls": 140,
    "texts": 320,
    "dropped_calls": 4,
    "support_tickets": 2,
    "late_payments": 1,
    "app_logins": 18,
    "days_since_login": 9,
    "loyalty_points": 640,
}
_AMOUNTS = {
    "income": 48000,
    "monthly_fee": 55,
    "total_paid": 1500,
    "discount_pct": 8,
    "day_minutes": 180,
    "evening_minutes": 200,
    "night_minutes": 90,
    "abroad_minutes": 10,
    "data_gb": 14,
    "roaming_gb": 0.8,
    "overage_fee": 6,
    "download_mbps": 75,
    "latency_ms": 35,
    "outage_hours": 1.5,
    "support_wait_min": 7,
}
_SHARE_MISSING = {"income": 0.04, "support_wait_min": 0.09}
# What raises or lowers the log odds of leaving, for each doubling of the column.
_EFFECTS = {"tenure_months": -1.3, "monthly_fee": 1.1, "outage_hours": 0.9, "overage_fee": 0.6}


def generate() -> Table:
    rng = random.Random(0)
    rows = [_customer(rng, number) for number in range(ROW_COUNT)]
    return {name: [row[name] for row in rows] for name in rows[0]}


def write(table: Table, folder: Path) -> None:
    with (folder / FILE_NAME).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([list(table), *zip(*table.values(), strict=True)])


def _customer(rng: random.Random, number: int) -> dict[str, Any]:
    row: dict[str, Any] = {
        "customer_id": f"C{10001 + number}",
        "region": rng.choice(_REGIONS),
        "plan": rng.choice(_PLANS),
    }
    for name, median in _COUNTS.items():
        row[name] = round(median * rng.lognormvariate(0, 0.4))
    for name, median in _AMOUNTS.items():
        row[name] = round(median * rng.lognormvariate(0, 0.4), 2)
    medians = _COUNTS | _AMOUNTS
    log_odds = -0.7 - 0.4 * _PLANS.index(row["plan"])
    for name, effect in _EFFECTS.items():
        log_odds += effect * math.log2(row[name] / medians[name])
    row["churned"] = int(rng.random() < 1 / (1 + math.exp(-log_odds)))
    for name, share in _SHARE_MISSING.items():
        if rng.random() < share:
            row[name] = None
    return row
