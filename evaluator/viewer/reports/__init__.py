"""The area "Reports": the list, one report, a comparison, an experiment and the trend.

`catalogue` says what the folder holds, `cases` filters and orders cases, `verdicts` asks
`compare` and keeps its answers, and `views` shows them all.
"""
