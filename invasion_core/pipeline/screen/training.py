"""Reading and training colony classifiers, as files."""

from collections.abc import Sequence
from pathlib import Path

from invasion_core.errors import InputError, ParameterError, blaming
from invasion_core.io.atomic import describe_os_error
from invasion_core.io.location import PathLike
from invasion_core.io.results import check_outputs, write_files
from invasion_core.io.tables import read_table
from invasion_core.screen.profiling.classifier import (
    DEFAULT_CLASSIFIER,
    Classifier,
    TrainedClassifier,
    train_classifier,
)

_MOST_BYTES = 2**20


def read_classifier(path: PathLike) -> Classifier:
    with blaming(path):
        try:
            with open(path, "rb") as file:
                return Classifier.from_json(file.read(_MOST_BYTES))
        except OSError as error:
            raise InputError(f"cannot read: {describe_os_error(error)}") from error


def train_from_file(
    objects: PathLike, output: PathLike, *, label: str = "label", features: Sequence[str] | None = None, seed: int = 0
) -> TrainedClassifier:
    """`invasion-core screen train`."""
    if Path(output).suffix.lower() != ".json":
        raise ParameterError(f"{output}: a classifier's name must end in .json")
    check_outputs(files=[output], inputs=[objects])
    columns = [*(features or DEFAULT_CLASSIFIER.weights), "pixel_size"]
    table = read_table(objects, expect=columns, text=[label], only=True)
    with blaming(objects):
        training = train_classifier(table, label=label, features=features, seed=seed)
    write_files([(output, training.classifier.to_json())])
    return training
