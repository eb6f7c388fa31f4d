from . import (
    cellgraph as cellgraph,
    deconvolution as deconvolution,
    fingerprints as fingerprints,
    growth as growth,
    imaging as imaging,
    io as io,
    pipeline as pipeline,
    report as report,
    screen as screen,
    stats as stats,
    status as status,
    transformer as transformer,
    values as values,
)
from .contours import Contours as Contours
from .errors import (
    InputError as InputError,
    InvasionError as InvasionError,
    MissingExtraError as MissingExtraError,
    OutputError as OutputError,
    ParameterError as ParameterError,
)
from .imaging.segmentation.outlining import segment as segment
from .imaging.segmentation.validation import train_segmenter as train_segmenter
from .io.gene_sets import read_gene_sets as read_gene_sets
from .io.images import measure_image as measure_image, read_image as read_image
from .io.outlines.choosing import choose_objects as choose_objects
from .io.outlines.inputs import read_contours as read_contours
from .io.outlines.masks import read_mask as read_mask
from .io.segmenter_files import write_segmenter as write_segmenter
from .io.tables import iter_table as iter_table, read_table as read_table
from .io.tables.plate_maps import read_sheet as read_sheet
from .pipeline.outlines.batch import batch as batch, convert as convert
from .pipeline.outlines.viewing import write_outlines as write_outlines
from .pipeline.report import make_report as make_report
from .pipeline.screen.profile import profile_plates as profile_plates
from .pipeline.segmentation.images import segment_images as segment_images
from .pipeline.segmentation.models import load_segmenter as load_segmenter
from .shape.cohorts import simulate_cohort as simulate_cohort
from .shape.device import DeviceContours as DeviceContours
from .shape.engines import score_batches as score_batches
from .shape.resampling import resample as resample
from .shape.scoring import score as score
from .shape.spectra import spectrum as spectrum
from .transformer import InvasionScorer as InvasionScorer
from .values import numbers as numbers

__version__: str
