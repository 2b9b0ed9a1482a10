"""The readers turn files, data frames and labelling tools' exports into annotations."""
