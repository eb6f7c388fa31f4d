"""Draw the README's picture from the bundled cohort."""

from pathlib import Path

import invasion_core as ic

DOCS = Path(__file__).parent

contours = ic.read_contours(DOCS.parent / "data_fixtures" / "organoids.parquet")
scores = ic.score(contours)
ic.report.stack_figure(contours, scores["spectral_power"], scores["tumor"]).savefig(DOCS / "demo.png", dpi=80)
