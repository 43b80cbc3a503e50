"""The proxy that runs in this folder: its requests, misses and receipt, and its switch."""
