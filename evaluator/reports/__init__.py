"""What an evaluation leaves behind.

`model` is the JSON schema, and `load` reads it. `build` makes a report of a trial: `tally` sums its
receipts up into the `sources` block, and `names` warns of doubtful matches. `render` saves a report
as JSON, Markdown and HTML, and `exports` as JUnit XML and TREC files.
"""
