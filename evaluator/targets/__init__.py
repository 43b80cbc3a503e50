"""The pipelines that can be evaluated: LightRAG, any HTTP service, a command, a Python function.

`spec` describes one as data. Each of the others makes it a `base.Target`, which has one job: a case in,
ranked documents out.
"""
