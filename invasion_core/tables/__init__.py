"""Columns and their roles, groups of rows, joins and result tables."""
