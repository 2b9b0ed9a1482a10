"""This package turns results into figures, tables, HTML pages and model cards."""
