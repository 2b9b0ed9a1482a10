"""This package trains a learner's fits and stores them, in this process or on Ray."""
