"""The stated rules under which a request gets the answer to one that is not quite the same.

`dates` finds dates and times in text, and `clock` says whether two of them were both "now".
`outline` is what remains of a request without its dates, and perhaps without the order of its
lines. `hints` names the setting that would have turned a miss into a hit.
"""
