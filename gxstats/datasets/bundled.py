"""The real data sets that come with gxstats. ``data/NOTICE.md`` has their licences."""

from pathlib import Path

import pandas as pd

from gxstats.datasets.dataset import Dataset
from gxstats.io.attributes import attach_metadata

_DATA_DIRECTORY = Path(__file__).parent / "data"


def chiaretti() -> Dataset:
    """Adult acute lymphoblastic leukaemia, with and without the BCR/ABL fusion.

    These are the 79 B-lineage samples of Bioconductor's ``ALL`` whose molecular class is
    ``BCR/ABL`` (37, positive) or ``NEG`` (42, no abnormality found). The values of all 12,625
    probes are normalised by RMA, on the log2 scale, and rounded to 3 decimals.

    Notes
    -----
    The columns of ``samples`` are ``class``, ``sex``, ``age`` in years, ``stage`` of B-cell
    differentiation, ``remission``, ``mdr`` (multidrug resistance), ``ploidy``, ``fusion_protein``
    (known only for BCR/ABL, so no covariate), ``transplant``, the date ``diagnosed``, and the
    follow-up.

    ``time`` is the days from complete remission to the date last seen, and ``event`` is 1 if the
    patient had relapsed. The source has no date of relapse, so the date last seen stands for it.
    Both are missing where either date is, as for those who never reached remission and most who
    died in it. The follow-up serves to show methods, and supports no clinical conclusion.

    Examples
    --------
    >>> import gxstats as gx
    >>> study = gx.datasets.chiaretti()
    >>> study.expression.shape, study.positive
    ((79, 12625), 'BCR/ABL')
    """
    credit = (
        "Data of Chiaretti, Li, Gentleman, Vitale, Vignetti, Mandelli, Ritz and Foa (2004), "
        "Blood 103(7), from the Bioconductor package ALL by Xiaochun Li (Artistic License 2.0)."
    )
    return _load("chiaretti", "Chiaretti leukaemia study", credit, positive="BCR/ABL")


def golub() -> Dataset:
    """Acute myeloid (11, positive) against acute lymphoblastic (27) leukaemia.

    These are the 38 training samples of Golub and colleagues, as ``golub`` in Bioconductor's
    ``multtest`` has them: 3,051 genes, already filtered, logged and standardised within each
    array. Gene descriptions are in ``expression.attrs["descriptions"]``.

    Examples
    --------
    >>> import gxstats as gx
    >>> gx.datasets.golub().samples["class"].value_counts().to_dict()
    {'ALL': 27, 'AML': 11}
    """
    credit = (
        "Data of Golub et al. (1999), Science 286:531-537, from the Bioconductor package "
        "multtest by Pollard, Gilbert, Ge, Taylor and Dudoit (LGPL)."
    )
    return _load("golub", "Golub leukaemia study", credit, positive="AML")


def _load(stem: str, name: str, credit: str, *, positive: str) -> Dataset:
    genes = pd.read_csv(_DATA_DIRECTORY / f"{stem}_expression.tsv.gz", sep="\t", index_col="gene")
    descriptions = genes.pop("description").dropna().to_dict() if "description" in genes else {}
    samples = pd.read_csv(_DATA_DIRECTORY / f"{stem}_samples.tsv", sep="\t", dtype={"sample": str})
    return Dataset(
        name=name,
        credit=credit,
        expression=attach_metadata(genes.T.rename_axis("sample"), descriptions=descriptions),
        samples=samples.set_index("sample"),
        positive=positive,
    )
