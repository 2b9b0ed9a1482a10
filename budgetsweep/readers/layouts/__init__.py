"""This package works out what a table's columns mean, and turns the table into `Annotations`.

A layout is the way in which a table holds its labels:

- long: a row for each label. With one label per item it is called single.
- wide: a row for each item, and a column for each annotator.
- lists: a row for each item, with all of its labels in one cell.
- counts: how many people chose each class, or what share of them.
- tags: any multi-label table, in which an answer is a set of ticked tags.

`tools` reads the exports of labelling tools, and `interpretation` is the entry point.
"""
