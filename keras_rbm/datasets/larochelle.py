"""MNIST-Basic and Rectangles, of Larochelle et al. (2007)."""

import zipfile
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import tensorflow_datasets as tfds
from numpy.typing import NDArray

from keras_rbm._utils import warnings
from keras_rbm.datasets import mnist
from keras_rbm.datasets.builder import GreyImages, Split
from keras_rbm.datasets.files import File

_PUBLISHER = "http://www.iro.umontreal.ca/~lisa/icml2007data"
_STAND_IN_SEED = 2007


class _Larochelle(GreyImages, skip_registration=True):  # type: ignore[call-arg]
    """A zip of two text tables, with pixels in [0, 1] and the label last.

    The validation rows end the training table.
    """

    SIDE = 28
    CITATION = (
        "Larochelle, Erhan, Courville, Bergstra and Bengio. An Empirical Evaluation of Deep "
        "Architectures on Problems with Many Factors of Variation. ICML 2007."
    )
    FILE: ClassVar[File]

    def _read(self, downloads: tfds.download.DownloadManager) -> dict[str, Split]:
        with self.FILE.found(downloads) as path, zipfile.ZipFile(path) as archive:
            tables = []
            for part in ("train", "test"):
                with archive.open(f"{Path(self.FILE.name).stem}_{part}.amat") as member:
                    tables.append(np.loadtxt(member, "float32"))
        rows = np.concatenate(tables)
        return self._divided(np.rint(255 * rows[:, :-1]).astype("uint8"), rows[:, -1].astype(int))

    def _divided(self, pixels: NDArray[Any], labels: NDArray[Any]) -> dict[str, Split]:
        """The splits, as consecutive runs of the rows."""
        ends = np.cumsum(list(self.SIZES.values()))
        return {
            name: (pixels[end - size : end], labels[end - size : end])
            for (name, size), end in zip(self.SIZES.items(), ends, strict=True)
        }


class Rectangles(_Larochelle):
    """Outlines of rectangles, each either wider or taller.

    4.2% of the test images also occur in the training or validation split.
    """

    CLASSES = ("wide", "tall")
    SIZES: ClassVar = {"train": 1000, "validation": 200, "test": 50_000}
    FILE = File(
        "larochelle/rectangles.zip",
        f"{_PUBLISHER}/rectangles.zip",
        ("sha1", "b8d456b1f83bea5efebe76a47a9535adc4b72586"),
    )


class MnistBasic(_Larochelle):
    """MNIST, shuffled and split anew, with few training images and many test images."""

    CLASSES = tuple("0123456789")
    SIZES: ClassVar = {"train": 10_000, "validation": 2000, "test": 50_000}
    FILE = File(
        "larochelle/mnist.zip",
        f"{_PUBLISHER}/mnist.zip",
        ("sha1", "14ac2e9135705499b80bf7efac981377940150c8"),
    )
    BUILDER_CONFIGS: ClassVar = [
        tfds.core.BuilderConfig(name="original", description="The publishers' split."),
        tfds.core.BuilderConfig(
            name="stand_in",
            description="A stand-in: the same recipe, with another shuffle than the publishers'.",
        ),
    ]

    def __init__(self, *, config: Any = None, **options: Any) -> None:
        if config is None:
            present = self.FILE.local() or MnistBasic(config="original", **options).is_prepared()
            config = "original" if present else "stand_in"
            if not present:
                warnings.warn(
                    "mnist_basic is a stand-in, rebuilt from MNIST with another shuffle than the "
                    'published one. Ask for "mnist_basic/stand_in" to accept that, or for '
                    '"mnist_basic/original" to download the archive.'
                )
        super().__init__(config=config, **options)

    def _read(self, downloads: tfds.download.DownloadManager) -> dict[str, Split]:
        if self.builder_config.name == "original":
            return super()._read(downloads)
        return self._divided(*reshuffled_mnist(self.data_dir_root))


def reshuffled_mnist(data_dir: str | None = None) -> Split:
    """All 70,000 images in the stand-in's order. Its splits leave the last 8000 unused."""
    everything = mnist.prepared(data_dir).as_dataset(
        "train+test", batch_size=-1, as_supervised=True
    )
    pixels, labels = tfds.as_numpy(everything)
    # Sorted first, and by NumPy's frozen generator, so that no release of either moves a row.
    order = np.lexsort([labels, *pixels.reshape(len(pixels), -1).T])
    order = np.random.RandomState(_STAND_IN_SEED).permutation(order)
    return pixels[order], labels[order]
