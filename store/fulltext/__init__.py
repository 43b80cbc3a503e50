"""Finds words in a snapshot's requests and answers, whatever their escapes or case.

`texts` turns an exchange into the texts that people would read in it, and `query` finds words in
one text. `hits` applies both to an exchange or a whole snapshot. `index` keeps the same texts in
the cache folder, so that the viewer need not read every exchange for every search.
"""
