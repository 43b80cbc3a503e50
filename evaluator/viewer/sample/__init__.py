"""The area "Sample": people grade the sheet of `ragsnap sample`, one item at a time.

An item is drawn from the sheet alone, which holds no grade or reason of the model's and names no
version. `items` reads the sheet and saves a grade, `command` finds the reports that it checks, and
`views` shows them.
"""
