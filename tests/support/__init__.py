"""What the tests share: stand-in services, a proxy to drive, and the command line."""
