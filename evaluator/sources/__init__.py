"""The sources themselves: `freeze`, `drift`, `snapshot diff`, `snapshot fidelity` and `replay()`.

`caller` makes the requests that ragsnap sends on its own account.
"""
