"""Human-readable bin names. Exports keep the exact labels."""

import numpy as np

from scorewatch.schemas.cohort import Departure
from scorewatch.schemas.snapshot import Bins, Layout, LevelBins, NumericBins


def format_bin_name(bins: Bins, index: int) -> str:
    """Format bin `index`, like "income up to 26,700", "channel 'web'" or "missing income"."""
    if index == len(bins.labels) - 1:
        return f"missing {bins.column}"
    if isinstance(bins, LevelBins):
        is_level = index < len(bins.levels)
        return f"{bins.column} {bins.levels[index]!r}" if is_level else f"any other {bins.column}"
    return f"{bins.column} {_format_range(bins, index)}"


def format_departure_name(layout: Layout, departure: Departure) -> str:
    columns = layout.segment_columns if departure.is_segment else layout.columns
    bins = next(bins for bins in columns if bins.column == departure.column)
    return format_bin_name(bins, departure.place)


def _format_range(bins: NumericBins, index: int) -> str:
    edges = bins.edges
    if index > len(edges):
        return f"coded {bins.special[index - len(edges) - 1]:.10g}"
    if not edges:
        return "of any value"
    is_single_value = [*map(bins.is_single_value_bin, range(len(edges) + 2))]
    edge_labels = _format_edges(edges, len(edges) - sum(is_single_value))
    if is_single_value[index]:
        return f"of {edge_labels[index]}"
    if index == len(edges):
        return f"over {edge_labels[-1]}"
    upper, is_open = edge_labels[index], is_single_value[index + 1]
    if index == 0:
        return f"under {upper}" if is_open else f"up to {upper}"
    lower = edge_labels[index - 1]
    return f"between {lower} and {upper}" if is_open else f"of {lower} to {upper}"


def _format_edges(edges: list[float], distinct_count: int) -> list[str]:
    """Format `edges` with the fewest significant digits, 3 to 7, giving `distinct_count` labels."""
    for digits in range(3, 8):
        labels = [_format_edge(edge, digits) for edge in edges]
        if len(set(labels)) >= distinct_count:
            break
    return labels


def _format_edge(edge: float, digits: int) -> str:
    # An edge is offset slightly from its value, which is visible from the eighth digit.
    value = round(float(f"{edge:.6e}"), 30) + 0.0
    if abs(value) >= 10 ** (digits - 1):
        return f"{value:,.0f}"
    rounded = float(f"{value:.{digits}g}")
    return (
        f"{rounded:,g}" if abs(rounded) >= 1000 else np.format_float_positional(rounded, trim="-")
    )
