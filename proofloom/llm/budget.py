"""Enforces the spending cap across one client's concurrent requests."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from proofloom.llm.ledger import Ledger, SpendingCapError, read_spending

#: After a call costs more than its reservation, later ones reserve this multiple of its cost.
OVERRUN_MARGIN = 2


class Budget:
    def __init__(self, ledger: Ledger, model: str) -> None:
        self._ledger, self._model = ledger, model
        self._condition = threading.Condition()
        self._in_flight_count = 0
        self._has_billed_reply = False
        # Overruns are in the ledger, so that a new client does not have to repeat one.
        totals = read_spending(ledger.storage, ledger.key).get(model, {})
        mean_overrun = totals.get("overrun_dollars", 0) / totals.get("overrun_calls", 1)
        self._min_reservation = OVERRUN_MARGIN * mean_overrun

    @contextmanager
    def reserve_call(self, max_cost: float) -> Iterator[dict[str, float]]:
        """Charge `max_cost` for one call, and yield the usage that is recorded when it ends.

        The usage's `dollars` start at the reservation, which stays charged unless the caller
        replaces it with the billed amount or with 0.
        """
        reserved = self._acquire_reservation(max_cost)
        usage = {"calls": 1, "dollars": reserved}
        try:
            yield usage
        finally:
            dollars = usage["dollars"]
            amounts = usage | {"dollars": dollars - reserved}
            with self._condition:
                self._in_flight_count -= 1
                self._has_billed_reply |= "output_tokens" in usage
                if dollars > reserved:
                    # The server exceeded max_tokens or the expected price, and may do so again.
                    self._min_reservation = max(self._min_reservation, OVERRUN_MARGIN * dollars)
                    amounts |= {"overrun_calls": 1, "overrun_dollars": dollars}
                self._condition.notify_all()
                self._ledger.record_usage(self._model, **amounts)

    def _acquire_reservation(self, max_cost: float) -> float:
        with self._condition:
            # Paid calls are serial until one reply has shown whether `max_cost` is an upper bound.
            while max_cost and self._in_flight_count and not self._has_billed_reply:
                self._condition.wait()
            while dollars := max(max_cost, self._min_reservation):
                try:
                    self._ledger.reserve_dollars(self._model, dollars)
                    break
                except SpendingCapError:
                    if not self._in_flight_count:
                        raise
                    # A call in flight usually refunds most of its reservation.
                    self._condition.wait()
            self._in_flight_count += 1
            return dollars
