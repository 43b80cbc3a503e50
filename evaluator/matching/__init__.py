"""When a retrieved document is the expected one, and a text holds a passage or an answer."""

# Reports store this. Raise it when passages or answers come to match otherwise, so that scores
# from before and after are not compared.
TEXT_RULES = 2
