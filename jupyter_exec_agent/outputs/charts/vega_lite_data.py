"""What Vega-Lite draws from the rows of a view, where that is not the rows themselves."""

from typing import Any

from .stacks import UNKNOWN_ORDER, Stacks, in_order, missing_note, ordered_by_value

Json = dict[str, Any]

_OTHER_AXIS = {"x": "y", "y": "x"}
_PANEL_CHANNELS = ("facet", "row", "column")
_STACK_NOTES = {"normalize": "normalized", "center": "stacked around a centre"}
# These draw a statistic or a share of their rows.
_SUMMARY_MARKS = ("arc", "errorbar", "errorband")


class View:
    """One mark, with its encodings and its rows. It has no rows if they are not known."""

    def __init__(self, mark: Json, view: Json, rows: list[Any]) -> None:
        self._mark = mark
        self._encodings: Json = view["encoding"]
        self._is_layered: bool = view["is_layered"]
        self._mixed_sorts: set[str] = view["mixed_sorts"]
        self._rows = [row for row in rows if isinstance(row, dict)]

    def drawn_along(self, channel: str) -> tuple[list[Any], list[str]]:
        """A channel's values, or none if they are not known, and notes on how they are drawn."""
        encoding = self._encoding(channel)
        scale = encoding.get("scale") or {}
        values = [] if self._is_computed(channel) else self._column(channel)
        notes = [missing_note(values)]
        if channel == self._stacked_channel():
            values, note = self._stacked(channel, values)
            notes.insert(0, note)
        elif encoding.get("type", "nominal") in ("nominal", "ordinal"):
            order = self._order(channel, values)
            values = in_order(values, order or [])
            if order is None and any(isinstance(value, str) for value in values):
                notes.append(UNKNOWN_ORDER)
        elif values and self._mark["type"] in _SUMMARY_MARKS and channel != "color":
            notes.insert(0, "in the rows")
        if values and self._encoding(f"{channel}2").get("field"):
            is_known = not self._is_computed(f"{channel}2")
            values = values + self._column(f"{channel}2") if is_known else []
        if scale.get("type") in ("log", "symlog", "sqrt", "pow"):
            notes.append(scale["type"])
        return values, notes

    def _encoding(self, channel: str) -> Json:
        encoding = self._encodings.get(channel)
        return encoding if isinstance(encoding, dict) else {}

    def _is_computed(self, channel: str) -> bool:
        return any(self._encoding(channel).get(key) for key in ("aggregate", "timeUnit"))

    def _column(self, channel: str) -> list[Any]:
        return self._field(self._encoding(channel).get("field"))

    def _field(self, field: Any) -> list[Any]:
        """A value for each row. A field that the rows lack, such as a nested one, has none."""
        name = field.replace("\\", "") if isinstance(field, str) else None
        has_field = any(name in row for row in self._rows)
        return [row.get(name) for row in self._rows] if has_field else []

    def _stacked_channel(self) -> str | None:
        """Bars and areas are stacked unless they opt out, and other marks if they opt in."""
        measures = [
            channel
            for channel in ("y", "x")
            if self._encoding(channel).get("type") == "quantitative"
            and not self._encoding(channel).get("bin")
        ]
        if self._mark.get("orient") == "horizontal":
            measures.reverse()
        measures.sort(key=lambda c: (not self._encoding(c).get("stack"), not self._is_computed(c)))
        if not measures or self._encoding(f"{measures[0]}2"):
            return None
        by_default = self._mark["type"] in ("bar", "area")
        return measures[0] if self._encoding(measures[0]).get("stack", by_default) else None

    def _stacked(self, channel: str, values: list[Any]) -> tuple[list[Any], str]:
        if note := _STACK_NOTES.get(self._encoding(channel).get("stack", "")):
            return [], note
        if not values:
            return [], ""
        across = _OTHER_AXIS[channel]
        groups = [c for c in (across, f"{across}Offset", *_PANEL_CHANNELS) if self._encoding(c)]
        columns = [self._column(group) for group in groups]
        if not all(columns) or any(
            self._is_computed(group) or self._encoding(group).get("bin") for group in groups
        ):
            return values, "before stacking"
        stacks = Stacks()
        for value, *place in zip(values, *columns, strict=True):
            stacks.add(repr(place), value, by_sign=True)
        return ([0, *stacks.ends], "stacked") if stacks.is_stacked else (values, "")

    def _order(self, channel: str, values: list[Any]) -> list[Any] | None:
        """None if it cannot be worked out. Without `sort`, it is alphabetical."""
        if channel in self._mixed_sorts:
            return None
        encoding = self._encoding(channel)
        domain = (encoding.get("scale") or {}).get("domain")
        sort = domain if isinstance(domain, list) else encoding.get("sort", "ascending")
        if sort is None or isinstance(sort, list):
            return sort or []
        if sort in ("ascending", "descending"):
            names = {value for value in values if isinstance(value, str)}
            return sorted(names, reverse=sort == "descending")
        if isinstance(sort, str):
            order = "descending" if sort.startswith("-") else "ascending"
            sort = {"encoding": sort.removeprefix("-"), "order": order}
        source = self._encoding(sort["encoding"]) if "encoding" in sort else sort
        default = "sum" if self._stacked_channel() else "min"
        aggregate = str(source.get("aggregate") or source.get("op") or default)
        has_repeats = len(set(map(repr, values))) < len(values)
        if aggregate == "min" and self._is_layered and has_repeats:
            return None  # a layer of bars would sort by sums, and its order would win
        sizes = [1] * len(values) if aggregate == "count" else self._field(source.get("field"))
        pairs = zip(values, sizes, strict=False)
        return ordered_by_value(pairs, aggregate, descending=sort.get("order") == "descending")
