"""`ragsnap demo`, and the small invented web that it runs on."""
