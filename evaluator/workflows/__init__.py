"""`eval`, `experiment` and `reproduce`, each from what was asked to its reports."""
