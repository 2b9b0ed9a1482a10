"""This package decides which labels to buy, from models that were trained on parts of a pilot.

The pilot is the labelled data that the buyer owns. An order is what to buy with new money, on top
of it. An item's depth is its number of labels, and a machine is an annotator that is a model.
"""
