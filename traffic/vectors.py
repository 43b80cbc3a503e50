"""Spells all the numbers of a vector at once, exactly as `Number.canonical` spells each.

A Python call for each number would make a vector twenty times as dear to key as a prompt.
"""

from collections.abc import Callable

import numpy as np

_MOST_PLACES = 64
_EXPONENTS = np.array([b"", *(b"e-%d" % places for places in range(1, _MOST_PLACES))], object)
_COMMA, _MINUS, _POINT, _ZERO, _NINE = b",-.09"


def canonical(numbers: bytes, plain_digits: int, spell: Callable[[bytes], bytes]) -> bytes:
    """Take valid JSON numbers with a comma after each, and no white space.

    A fraction such as -0.0250 becomes -25e-3, and a short integer stays. `spell` does the rest.
    """
    text = np.frombuffer(numbers, np.uint8)
    ends = np.flatnonzero(text == _COMMA)
    starts = np.concatenate(([0], ends[:-1] + 1))
    unsigned = starts + (text[starts] == _MINUS)
    found = np.flatnonzero(text == _POINT)
    points = ends.copy()  # An integer has its point at its end.
    points[np.searchsorted(ends, found)] = found

    # Where each number's first digit other than 0 is, and where its last is.
    significant = np.flatnonzero(np.concatenate((text > _ZERO, [True])))
    before_end = np.searchsorted(significant, ends)
    first = significant[np.concatenate(([0], before_end[:-1]))]
    last = significant[before_end - 1]

    places = last - points
    is_fraction = (first < ends) & (places > 0) & (places < _MOST_PLACES)
    is_integer = (first < ends) & (points == ends) & (ends - starts <= plain_digits)
    is_other = ~(is_fraction | is_integer)
    is_other[np.searchsorted(ends, np.flatnonzero(text > _NINE))] = True  # It has an exponent.

    # Each number is four stretches: its sign, zeros to drop, digits to keep, and zeros to drop.
    stops = np.where(is_fraction, last + 1, ends)
    stretches = np.stack((unsigned - starts, first - unsigned, stops - first, ends - stops), axis=1)
    stretches[is_other] = (ends - starts)[is_other, None] * [0, 1, 0, 0]
    stretches[1:, 0] += 1  # The comma before a number is kept with its sign.
    is_kept = np.repeat(np.tile([True, False], 2 * len(ends)), stretches.ravel())
    digits: bytes = text[:-1][is_kept].tobytes().replace(b".", b"")

    endings = _EXPONENTS[np.where(is_fraction, places, 0)].tolist()
    for number in np.flatnonzero(is_other).tolist():
        endings[number] = spell(numbers[starts[number] : ends[number]])
    return (digits + b",").replace(b",", b"%s,") % tuple(endings)
