"""What an evaluation leaves behind.

`model` is the JSON schema. `build` makes a report of a trial, with the Sources block from
`sources`. `render` saves it as JSON, Markdown and HTML, and `exports` as JUnit XML and TREC files.
"""
