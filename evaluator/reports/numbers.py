"""How figures are written, wherever they are shown."""


def score(value: float | None) -> str:
    if value is None:
        return "–"
    # A scorer's figures may all be tiny, such as a price. Less than that is rounding.
    return f"{value:.2g}" if 1e-12 < abs(value) < 0.0005 else f"{value:z.3f}"


def whole(value: float | None) -> str:
    return "–" if value is None else f"{value:,.0f}"


def in_points(value: float) -> float:
    """Convert a difference of scores to hundredths, rounded as they are shown."""
    return round(100 * value, 1)


def points(value: float) -> str:
    """Show a difference of scores in hundredths, with its sign unless it rounds to zero."""
    rounded = in_points(value)
    return f"{rounded:+.1f}" if rounded else "0.0"
