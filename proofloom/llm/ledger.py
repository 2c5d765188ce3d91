"""Spending ledgers. Each enforces one cap across all runs of a home."""

from dataclasses import dataclass
from typing import Any

from proofloom.core.errors import EnvironmentSetupError
from proofloom.core.storage import Storage

LLM_LEDGER_KEY = "spending"
S3_LEDGER_KEY = "papers/s3/spending.json"
SpendingTotals = dict[str, dict[str, float]]


class SpendingCapError(EnvironmentSetupError):
    pass


def read_spending(storage: Storage, key: str = LLM_LEDGER_KEY) -> SpendingTotals:
    """Return the calls, dollars and other amounts so far, by model or service."""
    totals: SpendingTotals = storage.read_json(key) or {}
    return totals


@dataclass(frozen=True)
class Ledger:
    storage: Storage
    key: str
    cap: float
    cap_setting: str
    """The name of the setting that `cap` comes from, for error messages."""

    def check_cap(self, dollars: float, description: str) -> None:
        """Raise `SpendingCapError` if `dollars` more would pass the cap. Record nothing."""
        self._check_totals(read_spending(self.storage, self.key), dollars, description)

    def reserve_dollars(self, account: str, dollars: float) -> None:
        """Charge `dollars` to `account` before a request is sent, or raise `SpendingCapError`.

        The check and the charge are one atomic update, so concurrent processes share the cap.
        """

        def add_reservation(stored: Any) -> SpendingTotals:
            self._check_totals(stored or {}, dollars, f"The next request to {account}")
            return _add_amounts(stored, account, {"dollars": dollars})

        self.storage.update_json(self.key, add_reservation)

    def record_usage(self, account: str, **amounts: float) -> None:
        """Add `amounts` to the totals of `account`. Negative `dollars` refund a reservation."""
        self.storage.update_json(self.key, lambda stored: _add_amounts(stored, account, amounts))

    def _check_totals(self, totals: SpendingTotals, dollars: float, description: str) -> None:
        charged = sum(entry.get("dollars", 0) for entry in totals.values())
        if charged + dollars > self.cap:
            raise SpendingCapError(
                f"{description} could cost ${dollars:.4f} and take spending past the cap of "
                f"${self.cap:g} (${charged:.4f} so far). Raise {self.cap_setting} and run again: "
                "results that were already paid for are kept."
            )


def _add_amounts(
    stored: SpendingTotals | None, account: str, amounts: dict[str, float]
) -> SpendingTotals:
    totals = stored or {}
    entry = totals.setdefault(account, {})
    for name, amount in amounts.items():
        entry[name] = entry.get(name, 0) + amount
    return totals
