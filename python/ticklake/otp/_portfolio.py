"""`portfolio_price`: the one aggregation that reads several symbols."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ticklake.otp import _plan as plan
from ticklake.otp._aggregation import Aggregation, Argument, Input, Outputs, fixed, within
from ticklake.otp._checks import distinct_names, one_of
from ticklake.otp._plan import Json
from ticklake.otp._run import symbols_of
from ticklake.otp._stream import ID, NO_SYMBOL, Run, Stream


class Portfolio(Aggregation):
    """A symbol's price and weight stand until its next tick, even through buckets in which it has none."""

    def __init__(
        self, price: Argument, weight: Argument, side: str, weight_type: str, symbols: Any, buckets: Mapping[str, Any]
    ) -> None:
        super().__init__("portfolio_price", buckets)
        self._price, self._weight, self._symbols = price, weight, symbols
        self._side = one_of("side", side, "both", "long", "short")
        self._is_relative = one_of("weight_type", weight_type, "absolute", "relative") == "relative"
        if self.buckets.all_fields is not False:
            raise ValueError("portfolio_price takes no all_fields")
        if symbols is not None and (self.buckets.running or self.buckets.bucket_units in ("ticks", "flexible")):
            raise NotImplementedError("portfolio_price with symbols is implemented only for buckets of time")

    def _holding(self, input: Input) -> dict[str, Json]:
        """One symbol's worth and weight, and 1 if it is held."""

        def latest(argument: Argument) -> Json:
            last = {"sampled": {"aggregate": "last", "state": True}}
            return plan.call(last, plan.cast("float", input.column(argument, numeric=True)), plan.NULL)

        is_unweighted = isinstance(self._weight, str) and not self._weight
        weight = plan.literal(1.0) if is_unweighted else latest(self._weight)
        worth = plan.row("multiply", latest(self._price), weight)
        is_held = plan.compare("notEqual", worth, plan.NULL)
        if self._side != "both":
            is_on_side = plan.compare("more" if self._side == "long" else "less", weight, plan.literal(0))
            is_held = plan.row("lesser", is_held, is_on_side)
        held = {".worth": worth, ".weight": weight, ".held": plan.literal(1)}
        return {name: plan.row("if", is_held, value, plan.literal(0)) for name, value in held.items()}

    def _value(self, totals: Mapping[str, Json]) -> Json:
        if not self._is_relative:
            return totals[".worth"]
        is_weightless = plan.compare("equal", totals[".weight"], plan.literal(0))
        return plan.row("if", is_weightless, plan.NULL, plan.row("divide", totals[".worth"], totals[".weight"]))

    def rank(self, input: Input) -> int:
        return 0

    def outputs(self, input: Input, name: str) -> Outputs:
        if self._symbols is not None:
            raise ValueError("portfolio_price takes no symbols among other aggregations")
        holding = self._holding(input)
        return {
            within(name, "VALUE"): fixed(self._value(holding)),
            within(name, "NUM_SYMBOLS"): fixed(holding[".held"]),
        }

    def over(self, stream: Stream, name: str | None) -> Stream:
        input, name = Input(stream), name or "VALUE"
        keys, holding = input.keys(self.buckets), self._holding(input) | {".ticks": plan.reduce("count")}
        distinct_names([*keys, name, "NUM_SYMBOLS"])
        totals = input.summarise(self.buckets, keys, {part: fixed(value) for part, value in holding.items()})
        if self._symbols is not None:
            totals = self._across_symbols(totals, list(keys), list(holding))
        if not self.buckets.running:
            totals = totals.where(fixed(plan.compare("more", totals.column(".ticks"), plan.literal(0))))
        columns = totals.columns()
        return totals.project(
            fixed({key: columns[key] for key in keys} | {name: self._value(columns), "NUM_SYMBOLS": columns[".held"]})
        )

    def _across_symbols(self, each: Stream, keys: list[str], parts: list[str]) -> Stream:
        """Totals over the symbols, which all have the same buckets."""
        by = {each.time: each.column("Time"), ID: plan.literal(NO_SYMBOL)}
        by |= {each.name(key): each.column(key) for key in keys}
        sums = plan.named({part: plan.reduce("sum", each.column(part)) for part in parts})
        grouping = {"buckets": None, "keys": plan.named(by), "outputs": sums, "groupOfNothing": False}

        def build(run: Run) -> Json:
            return plan.then(each.plan(replace(run, symbols=symbols_of(self._symbols, run))), aggregate=grouping)

        return each.bound(NO_SYMBOL, build)
