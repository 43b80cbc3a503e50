"""`ragsnap compare` and `ragsnap experiment`: is one version better than another?

`pairs` matches two reports' cases, `statistics` tests their differences, `confounders` looks for
causes other than the pipeline, and `verdict` puts the three together. `movers` and `tags` look
inside a comparison, and `files` loads its reports. With many versions, `leaderboard` sets them side
by side, and `sweep` measures each parameter of a `grid`. `trend` follows reports over time.

`experiment` records and scores the versions of an `experiment_file`, and `attribution` tells their
gain from the drift of the sources.
"""
