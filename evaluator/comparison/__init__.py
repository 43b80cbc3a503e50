"""Is one version better than another? Data only: `present` draws it.

`pairs` matches two reports' cases, `statistics` tests their differences, `validity` says whether
they allow a verdict, given the `confounders`, and `verdict` puts the three together. Reasons and
warnings are `notices`. `changed_cases`, `tags` and `trade_off` look inside a comparison, and
`files` loads its reports. `judge_check` holds a judge against people's grades, and `correction` has
the statistics of that.

With many versions, `leaderboard` sets them side by side, and `sweep` measures each parameter of a
`grid`. `trend` follows reports over time, and `attribution` tells a version's gain from the drift
of the sources.
"""
