"""Growth curves: hierarchical models and balanced randomisation."""
