"""The pipelines that can be evaluated: LightRAG, any HTTP service, a command, a Python function.

`spec` describes one as data, and `factory` makes a `base.Target` of it. A target has one job: it
takes a case and returns ranked documents, and their text and its answer if it has them.
"""
