"""Tumor heterogeneity: model selection, variance components, association and study design."""
